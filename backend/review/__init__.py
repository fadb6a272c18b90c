"""What people submitted, and what that calls for."""
