"""The row of tabs, and the views that are kept open for tabs that are not on screen."""
