"""Writes an AG-UI server's answer into a turn, in such a way that the server can still change its text.

Several of AG-UI's messages make one streaming message of the turn. A turn can take back only all of that. So
what it holds is kept here, to be written again around the changed text, until a call or a question ends it.
"""

from runwire.agents.turn import Turn
from runwire_protocol.content.parts import Data, Reasoning

_SEPARATOR = "\n\n"


class ShownAnswer:
    """What a turn shows of the server's answer. Each `id` is that of one of AG-UI's messages."""

    def __init__(self, turn: Turn) -> None:
        self.is_given = False
        """Whether there is an answer besides any text in the streaming message."""
        self._turn = turn
        self._deltas: dict[str, list[str]] = {}
        self._last_id: str | None = None
        self._other_parts: dict[str | int, Data | Reasoning] = {}
        """By their ids, or else their positions."""
        self._reasoning: list[str] = []
        self._finished_reasoning_count = 0
        self._finished_texts: dict[str, str] = {}

    @property
    def text(self) -> str:
        """The text of the streaming message."""
        return _SEPARATOR.join(map("".join, self._deltas.values()))

    async def write(self, id: str, delta: str) -> None:
        """Add text. A blank line separates that of two messages."""
        separator = "" if self._last_id in (None, id) else _SEPARATOR
        self._last_id = id
        self._deltas.setdefault(id, []).append(delta)
        await self._turn.write(separator + delta)

    async def add(self, part: Data | Reasoning) -> None:
        """Add data, a delta of reasoning, or the signature of the reasoning so far."""
        id = part.id if isinstance(part, Data) else None
        self._other_parts[id or len(self._other_parts)] = part
        if isinstance(part, Reasoning) and part.text:
            self._reasoning.append(part.text)
            await self._turn.write(part.text, kind="reasoning")
        else:
            await self._turn.add_part(part)

    def has_reasoning(self, text: str) -> bool:
        """Whether the turn has shown this reasoning. A snapshot may have it under another id."""
        return _without_white_space(text) in _without_white_space("".join(self._reasoning))

    def finish_message(self) -> None:
        """Record that a call or a question has ended the streaming message, which can no longer change."""
        self.is_given |= bool(self.text.strip())
        self._finished_reasoning_count = len(self._reasoning)
        for id, deltas in self._deltas.items():
            self._finished_texts[id] = self._finished_texts.get(id, "") + "".join(deltas)
        self._clear()

    async def retract(self) -> None:
        self._clear()
        self._reasoning = self._reasoning[: self._finished_reasoning_count]
        await self._turn.retract()

    async def set_texts(self, texts: dict[str, str]) -> None:
        """Have the streaming message show all of the answer's `texts` that no finished message shows."""
        unfinished = self._unfinished(texts)
        shown, text = self.text, _SEPARATOR.join(unfinished.values())
        if text.startswith(shown):
            await self._turn.write(text[len(shown) :])
        elif _without_white_space(text) != _without_white_space(shown):
            other_parts = self._other_parts
            await self.retract()
            for part in other_parts.values():
                await self.add(part)
            await self._turn.write(text)
        self._deltas = {id: [text] for id, text in unfinished.items()}
        self._last_id = next(reversed(unfinished), None)

    def _unfinished(self, texts: dict[str, str]) -> dict[str, str]:
        """Take from `texts` what finished messages show. A snapshot may have that under other ids."""
        renamed = [text.strip() for id, text in self._finished_texts.items() if id not in texts]
        unfinished = {}
        for id, text in texts.items():
            if finished := self._finished_texts.get(id):
                if finished.startswith(text) and (rest := finished[len(text) :].strip()):
                    renamed.insert(0, rest)  # it was streamed as one message, and is several here
                text = text[len(finished) :] if text.startswith(finished) else ""
            while renamed and text.lstrip().startswith(renamed[0]):
                text = text.lstrip().removeprefix(renamed.pop(0)).lstrip()
            if text:
                unfinished[id] = text
        return unfinished

    def _clear(self) -> None:
        self._deltas, self._last_id, self._other_parts = {}, None, {}


def _without_white_space(text: str) -> str:
    return "".join(text.split())
