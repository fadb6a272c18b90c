"""Datasets made from runs."""
