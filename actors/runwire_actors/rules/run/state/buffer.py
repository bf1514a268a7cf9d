"""The buffer: the whole of a streaming message, of which views may hold only the end."""

import hashlib

from msgspec.structs import replace

from runwire_protocol.content.parts import PROSE, Data, File, Part, Reasoning, Text


class Buffer:
    """Collects a streaming message's deltas and parts. Deltas of one kind in a row become one part."""

    def __init__(self) -> None:
        self.size_bytes = 0
        self.record_count = 0
        """How many records hold the message so far."""
        self.record_key = ""
        self.record_bytes = 0
        """The key and the size of the record to which the next delta may be appended, if there is one."""
        self.closed_parts: list[Part] = []
        """The message's parts, but for the text or reasoning that is still being written."""
        self.files: list[tuple[str, bytes]] = []
        """The SHA-256 and the bytes of each file that was added with its bytes."""
        self.data_positions: dict[str, int] = {}
        """Where each `Data` that has an id is in `closed_parts`, by that id."""
        self.history_digest: str | None = None
        self._open_kind = ""
        self._open_deltas: list[str] = []

    def write(self, kind: str, text: str) -> None:
        """Add a delta of text or of reasoning."""
        if kind != self._open_kind:
            self._close_part()
            self._open_kind = kind
        self._open_deltas.append(text)

    def add(self, part: Part) -> None:
        """Add a whole part. Empty text or reasoning only adds its `provider_data` to the last deltas."""
        if isinstance(part, File) and part.data is not None:
            self.files.append((hashlib.sha256(part.data).hexdigest(), part.data))
        is_signature = isinstance(part, Text | Reasoning) and not part.text and part.type == self._open_kind
        self._close_part()
        if is_signature:
            self.closed_parts[-1] = replace(self.closed_parts[-1], provider_data=part.provider_data)
        else:
            self.closed_parts.append(part)
        if isinstance(part, Data) and part.id is not None:
            self.data_positions[part.id] = len(self.closed_parts) - 1

    def parts(self) -> tuple[Part, ...]:
        """All the parts so far, the one that is still being written among them."""
        if not self._open_deltas:
            return tuple(self.closed_parts)
        return (*self.closed_parts, self._open_part())

    def prose_chars(self) -> int:
        """How many characters of text and reasoning the message has."""
        closed = (part.text for part in self.closed_parts if isinstance(part, Text | Reasoning))
        return sum(map(len, closed)) + sum(map(len, self._open_deltas))

    def _open_part(self) -> Part:
        return PROSE[self._open_kind]("".join(self._open_deltas))

    def _close_part(self) -> None:
        if self._open_deltas:
            self.closed_parts.append(self._open_part())
        self._open_kind = ""
        self._open_deltas = []
