"""The same answers through runwire and through the servers that one would use in its place."""
