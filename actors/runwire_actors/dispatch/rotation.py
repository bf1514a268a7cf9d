"""A fair queue of jobs: spaces are served in rotation, and within a space its trees of runs."""

from collections import OrderedDict
from collections.abc import Container, Iterator

from runwire_actors.records.signals import Tree


class Rotation:
    """A queue of job ids. Within one tree it is first in, first out.

    The trees that are in `paused` at the time are passed over. Every other cost is constant.
    """

    def __init__(self, paused: Container[Tree]) -> None:
        self._paused = paused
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

    def jobs(self) -> Iterator[str]:
        return (id for trees in self._spaces.values() for ids in trees.values() for id in ids)

    def spaces(self) -> Iterator[str]:
        """The spaces that have a job to offer, in the order in which they are to be served."""
        return (space for space in self._spaces if self._next_tree(space))

    def next(self, space: str) -> str:
        """Return the next job of `space`, without removing it, and move its tree and space to the back."""
        trees = self._spaces[space]
        tree = self._next_tree(space)
        assert tree
        self._spaces.move_to_end(space)
        trees.move_to_end(tree)
        return next(iter(trees[tree]))

    def _next_tree(self, space: str) -> str | None:
        for tree in self._spaces[space]:
            if (space, tree) not in self._paused:
                return tree
        return None
