"""The parts that a message is made of."""

from typing import Any

from msgspec import Struct

from runwire_protocol.ids import Label


class BasePart(Struct, frozen=True, kw_only=True, omit_defaults=True, repr_omit_defaults=True):
    """The fields that every part of a message has."""

    provider_data: Any = None
    """A model provider's opaque JSON, such as a signature.

    `Turn.history()` returns it, and views never get it.
    """
    dropped_chars: int = 0
    """How many characters of a large value were left out of this copy. `Run.message()` fetches the whole."""

    @property
    def type(self) -> str:
        """The part's name on the wire, such as `text` or `tool_call`."""
        return str(self.__struct_config__.tag)


class Text(BasePart, frozen=True, tag="text"):
    """Text that a person or an agent wrote."""

    text: str


class Reasoning(BasePart, frozen=True, tag="reasoning"):
    """A model's thinking. It is not part of `Message.text`."""

    text: str


class File(BasePart, frozen=True, tag="file"):
    """A file, given by its bytes or by its URL. A view gets `data` only when the file is small."""

    media_type: Label
    data: bytes | None = None
    url: str | None = None
    name: Label | None = None


class Source(BasePart, frozen=True, tag="source"):
    """A web page or document that an answer cites."""

    url: str
    title: str | None = None


class Data(BasePart, frozen=True, tag="data"):
    """A named JSON value, for a UI to draw in its own way.

    With an `id`, it replaces the turn's earlier part that has that id, in place.
    """

    name: Label
    value: Any
    id: Label | None = None


class ToolCall(BasePart, frozen=True, tag="tool_call"):
    """A request to run a tool. `provider_id` is the model's id for it; the broker sets `id`."""

    name: Label
    arguments: Any
    provider_id: Label | None = None
    id: Label | None = None


class ToolResult(BasePart, frozen=True, tag="tool_result"):
    """The result of the call `call_id`: the JSON value that the tool returned, or what went wrong.

    `edited` is true if a person approved the call with other arguments, which `output` then gives. `denied`
    is true if a person refused to approve the call, so that it did not run. A denial is an error too.
    """

    name: Label
    provider_id: Label | None
    output: Any
    is_error: bool = False
    call_id: Label | None = None
    edited: bool = False
    denied: bool = False


AddablePart = Text | Reasoning | File | Source | Data
"""The parts that an agent may add to its answer. Calls and their results come only from rounds."""

Part = AddablePart | ToolCall | ToolResult
"""Any part of a message."""

PROSE: dict[str, type[Text | Reasoning]] = {"text": Text, "reasoning": Reasoning}
"""The two classes of part that are written as deltas, by the `kind` of the delta."""
