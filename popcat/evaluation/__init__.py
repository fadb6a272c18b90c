"""Scoring results against ground truth."""
