"""The rules of a workspace's tabs. Start at `table.py`, which lists every command with its rule."""
