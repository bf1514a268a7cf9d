"""The run on screen: the pane that draws it, the composer, and the keys that act on it."""
