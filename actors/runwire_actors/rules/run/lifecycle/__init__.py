"""A run as a whole: creating, configuring, waking, listing, restoring and deleting it."""
