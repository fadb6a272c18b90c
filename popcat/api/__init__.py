"""The functions that programs and the command line call to label a video. `popcat` offers them by name."""
