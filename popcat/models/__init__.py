"""Weights, devices, and everything that touches Ultralytics."""
