"""The values and geometry that every stage shares: tracks, boxes, outlines, matching."""
