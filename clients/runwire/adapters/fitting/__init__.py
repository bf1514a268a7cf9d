"""Fits a history to what a model takes, so that nothing which a server refuses can break a chat for good."""
