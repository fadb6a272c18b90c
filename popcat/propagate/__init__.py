"""Carrying seeds to the frames around them, by optical flow or PIPs."""
