"""Measurements. docs/measurements.md has each command and its current figures."""
