"""Reading a run from the store: to wake it, to decide a command, or to answer a query."""
