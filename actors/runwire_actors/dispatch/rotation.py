"""A fair queue of jobs: spaces are served in rotation, and within a space its trees of runs."""

from collections import OrderedDict
from collections.abc import Iterator


class Rotation:
    """A queue of job ids. Within one tree it is first in, first out. Every operation takes constant time."""

    def __init__(self) -> None:
        self._spaces: OrderedDict[str, OrderedDict[str, OrderedDict[str, None]]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._spaces)

    def add(self, space: str, tree: str, id: str) -> None:
        self._spaces.setdefault(space, OrderedDict()).setdefault(tree, OrderedDict())[id] = None

    def remove(self, space: str, tree: str, id: str) -> None:
        trees = self._spaces[space]
        del trees[tree][id]
        if not trees[tree]:
            del trees[tree]
        if not trees:
            del self._spaces[space]

    def spaces(self) -> Iterator[str]:
        """The spaces that have jobs queued, in the order in which they are to be served."""
        return iter(self._spaces)

    def next(self, space: str) -> str:
        """Return the next job of `space`, without removing it, and move its tree and space to the back."""
        trees = self._spaces[space]
        tree, ids = next(iter(trees.items()))
        self._spaces.move_to_end(space)
        trees.move_to_end(tree)
        return next(iter(ids))
