"""Passing a topic's steps on to the readers that follow it."""
