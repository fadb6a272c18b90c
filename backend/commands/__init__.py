"""What the `popcat-backend` commands do."""
