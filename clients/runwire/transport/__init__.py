"""Getting requests to the right broker over ZeroMQ, and their replies back."""
