"""The rules of a run. Start at `table.py`, which lists every command and its rule."""
