"""From observations to tracks. Nothing here reads a picture."""
