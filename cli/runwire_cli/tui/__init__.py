"""The terminal UI. Textual is an extra, so this file and `command.py` do not import it."""
