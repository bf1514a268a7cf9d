"""Which sub-agents are working in each tree of runs."""

from collections.abc import Collection

from runwire_actors.records.signals import Tree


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
