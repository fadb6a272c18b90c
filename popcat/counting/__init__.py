"""Counting the objects that cross a line or visit a zone, over one run or the consecutive files of a recording."""
