"""One module for each file format. Files count frames from 1; `Tracks` counts from 0."""
