"""The small widgets and drawing functions that the other parts of the terminal UI share."""
