"""Training a detector from a few boxes."""
