"""The rules of runs and tabs. No I/O: the time, and what was read from the store, come in as arguments."""
