"""Pending work, and the workers that take it."""
