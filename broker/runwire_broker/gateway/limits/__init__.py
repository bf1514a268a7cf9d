"""What one space may take of a gateway."""
