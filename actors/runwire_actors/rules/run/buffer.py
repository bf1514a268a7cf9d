"""A streaming message, whole."""

import hashlib

from msgspec.structs import replace

from runwire_protocol.content.parts import PROSE, File, Part, Reasoning, Text


class Buffer:
    def __init__(self) -> None:
        self.size = 0
        self.deltas = 0
        self.joined: list[Part] = []
        self.files: list[tuple[str, bytes]] = []
        """The SHA-256 and the bytes of each file that has them."""
        self._kind = ""
        self._loose: list[str] = []

    def write(self, kind: str, text: str) -> None:
        if kind != self._kind:
            self._join()
            self._kind = kind
        self._loose.append(text)

    def add(self, part: Part) -> None:
        """Add a whole part. Empty prose lends its `provider_data` to the deltas just before it."""
        if isinstance(part, File) and part.data is not None:
            self.files.append((hashlib.sha256(part.data).hexdigest(), part.data))
        signs = isinstance(part, Text | Reasoning) and not part.text and part.type == self._kind
        self._join()
        if signs:
            self.joined[-1] = replace(self.joined[-1], provider_data=part.provider_data)
        else:
            self.joined.append(part)

    def parts(self) -> tuple[Part, ...]:
        if not self._loose:
            return tuple(self.joined)
        return (*self.joined, PROSE[self._kind]("".join(self._loose)))

    def _join(self) -> None:
        if self._loose:
            self.joined.append(PROSE[self._kind]("".join(self._loose)))
        self._kind, self._loose = "", []
