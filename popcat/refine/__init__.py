"""Outlining boxes with SAM."""
