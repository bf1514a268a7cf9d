"""A streaming message, whole."""

from msgspec.structs import replace

from runwire_protocol.parts import PROSE, Part, Reasoning, Text


class Buffer:
    def __init__(self) -> None:
        self.size = 0
        self.deltas = 0
        self._parts: list[Part] = []
        self._kind = ""
        self._loose: list[str] = []

    def __len__(self) -> int:
        return len(self._parts)

    def write(self, kind: str, text: str) -> None:
        if kind != self._kind:
            self._join()
            self._kind = kind
        self._loose.append(text)

    def add(self, part: Part) -> None:
        """Add a whole part. Empty prose lends its `provider_data` to the deltas just before it."""
        signs = isinstance(part, Text | Reasoning) and not part.text and part.type == self._kind
        self._join()
        if signs:
            self._parts[-1] = replace(self._parts[-1], provider_data=part.provider_data)
        else:
            self._parts.append(part)

    def parts(self) -> tuple[Part, ...]:
        if not self._loose:
            return tuple(self._parts)
        return (*self._parts, PROSE[self._kind]("".join(self._loose)))

    def _join(self) -> None:
        if self._loose:
            self._parts.append(PROSE[self._kind]("".join(self._loose)))
        self._kind, self._loose = "", []
