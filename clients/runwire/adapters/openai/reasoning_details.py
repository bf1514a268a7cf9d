"""Joins the fragments of `reasoning_details`: the signed reasoning that OpenRouter and others want back."""

from dataclasses import dataclass, field

from runwire.adapters.formats.content import Json

_PROSE_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}
"""The types of block that come in fragments, each with the field that grows. Any other comes whole."""


@dataclass
class _Block:
    fields: Json
    prose: list[str] = field(default_factory=list)


class ReasoningDetails:
    """A response's blocks of reasoning. A signature holds only for a block's whole text."""

    def __init__(self) -> None:
        self._blocks: list[_Block] = []

    def add(self, fragment: Json) -> str:
        """Add a fragment, and return the reasoning in it that a person can read."""
        prose_field = _PROSE_FIELDS.get(str(fragment.get("type")))
        if not (prose_field and self._blocks and _continues(self._blocks[-1].fields, fragment)):
            self._blocks.append(_Block(dict(fragment)))
        block = self._blocks[-1]
        block.fields |= {name: value for name, value in fragment.items() if value}
        prose = fragment.get(prose_field or "")
        if not isinstance(prose, str):
            return ""
        block.prose.append(prose)
        return prose

    def joined(self) -> list[Json]:
        return [
            block.fields
            | ({_PROSE_FIELDS[block.fields["type"]]: "".join(block.prose)} if block.prose else {})
            for block in self._blocks
        ]


def _continues(block: Json, fragment: Json) -> bool:
    """Whether a fragment is more of a block. A signature ends one."""
    names = ("type", "index", "id")
    is_alike = all(None in (block.get(n), fragment.get(n)) or block[n] == fragment[n] for n in names)
    return is_alike and "type" in block and not block.get("signature")
