"""Sub-agents, which are child runs: how they start, and what passes between a parent and a child.

`jobs/children.py` has the parent's records of its children, and halts them when a turn or a call ends.
"""
