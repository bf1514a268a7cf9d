"""A run in memory and in the store, and the tables of the states of a turn and of a call."""
