"""Copies of a topic's state, and how events change them."""
