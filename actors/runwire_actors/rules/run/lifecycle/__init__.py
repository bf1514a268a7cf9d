"""A run as a whole: creating, configuring, waking, listing, restoring, deleting and erasing it."""
