"""Which sub-agents are working in each tree of runs, and the signals that say when they are being halted."""

from collections.abc import Collection

from msgspec import Struct

Tree = tuple[str, str]
"""A root run and all the runs below it, named by its space and the root's id."""


class HaltBegan(Struct, frozen=True):
    """Tells the dispatcher that a run has halted children, whose jobs are thus about to end."""

    tree: Tree


class HaltEnded(Struct, frozen=True):
    """Tells the dispatcher that one halt has reached all the runs that it was meant for."""

    tree: Tree


class WorkingChildren:
    """The children, at any depth, that have an exchange under way in each tree.

    No single run knows this of its whole tree, and both the limit on live children and `why` need it.
    """

    def __init__(self) -> None:
        self.by_tree: dict[Tree, dict[str, None]] = {}

    def of(self, tree: Tree) -> Collection[str]:
        return self.by_tree.get(tree, ())

    def set(self, tree: Tree, run: str, *, working: bool) -> None:
        children = self.by_tree.setdefault(tree, {})
        if working:
            children[run] = None
        else:
            children.pop(run, None)
        if not children:
            del self.by_tree[tree]
