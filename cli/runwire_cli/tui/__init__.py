"""The terminal UI that `runwire tui` opens. It needs Textual, which is an optional extra."""
