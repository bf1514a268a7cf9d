"""The rules of runs and tabs: what each command changes, and when it is refused.

A rule does no I/O. It is given the time and what was read from the store, and gives back a `Decision`.
"""
