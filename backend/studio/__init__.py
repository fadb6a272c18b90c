"""Label Studio's side: its API, a project, its videos and its polygon project."""
