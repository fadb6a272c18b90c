"""What people said about a video."""
