"""What workers do to a run, and what happens when they are too late."""
