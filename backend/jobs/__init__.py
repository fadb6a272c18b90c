"""What the workers do. Each job reads Label Studio afresh, so running one twice does no harm."""
