"""Detectors, and the pass over the pictures that gives the observations."""
