"""The transcript of the run on screen: which messages are loaded, their rows, and the widget."""
