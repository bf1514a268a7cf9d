"""The simplest model of a conversation: a tree of messages, in which each has one chosen child or none."""

from dataclasses import dataclass, field, replace
from itertools import count, takewhile

_births = count()


@dataclass(eq=False)
class Node:
    id: str | None
    role: str = "root"
    text: str = ""
    file: bytes | None = None
    is_call: bool = False
    annotations: dict = field(default_factory=dict)
    checkpoint: str | None = None
    summary: tuple[str, str] | None = None
    """Its text, and the id of the last message that it covers."""
    answered: tuple[str, str] | None = None
    """In the first message of an answer: the id of what it answers, and how the exchange ended."""
    parent: "Node | None" = None
    children: list = field(default_factory=list)
    chosen: "Node | None" = None
    birth: int = field(default_factory=lambda: next(_births))

    def subtree(self):
        return [self, *(node for child in self.children for node in child.subtree())]

    def versions(self):
        return sorted(self.parent.children, key=lambda node: node.birth)


class Tree:
    def __init__(self, max_versions):
        self.root, self.max_versions = Node(None), max_versions

    def path(self):
        nodes = [self.root]
        while nodes[-1].chosen:
            nodes.append(nodes[-1].chosen)
        return nodes[1:]

    def all(self):
        return self.root.subtree()[1:]

    def add(self, node):
        node.parent = [self.root, *self.path()][-1]
        node.parent.children.append(node)
        node.parent.chosen = node

    def cut_after(self, node):
        newest_first = sorted(node.children, key=lambda child: -child.birth)
        node.children, node.chosen = newest_first[: self.max_versions - 1], None

    def delete(self, node):
        """A call and its result go together. Here a call's message has nothing else."""
        partner = node.chosen if node.is_call else node.parent if node.role == "tool" else None
        for gone in filter(None, (node, partner)):
            for later in gone.subtree():
                later.checkpoint = later.summary = None
            parent = gone.parent
            parent.children.remove(gone)
            parent.children += gone.children
            for child in gone.children:
                child.parent = parent
            if parent.chosen is gone:
                parent.chosen = gone.chosen

    def fork(self, at):
        last = at.chosen if at and at.is_call else at
        fork = Tree(self.max_versions)
        for node in self.path():
            fork.add(replace(node, children=[], chosen=None))
            if node is last:
                break
        return fork

    def checkpoint(self):
        return next((node.checkpoint for node in reversed(self.path()) if node.checkpoint), None)

    def history(self):
        """The role and text of each message that the agent reads."""
        path = self.path()
        summary = next((node.summary for node in reversed(path) if node.summary), None)
        if summary is None:
            return [(node.role, node.text) for node in path]
        text, through = summary
        after = list(takewhile(lambda node: node.id != through, reversed(path)))[::-1]
        return [("context", text), *((node.role, node.text) for node in after)]
