"""Keeping a copy of a topic equal to the broker's, whatever broadcasts are lost."""
