"""What a broker says of itself and of its cluster."""
