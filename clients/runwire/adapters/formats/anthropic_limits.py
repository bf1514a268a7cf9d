"""Takes out of a history what Anthropic's API would refuse: files past its limits, and stale thinking."""

from io import BytesIO

import imagesize  # type: ignore[import-untyped]
from msgspec.structs import replace

from runwire.adapters.formats.files import IMAGES_AND_PDF, PDF_TYPE, for_model, left_out
from runwire_protocol.content.parts import File, Part, Reasoning
from runwire_protocol.limits import MIB
from runwire_protocol.messages.history import digests_before, files_of
from runwire_protocol.state import Message

_MAX_IMAGE_BYTES = 5 * MIB * 3 // 4
"""The API's limit is on the base64."""
_MAX_ALL_BYTES = 22_000_000
"""In base64, this leaves room for the text in a request of 32 MB."""
_MAX_FILES = 100
_MAX_PIXELS = 8000
_MANY_FILES = 20
_MAX_PIXELS_AMONG_MANY = 2000


def for_anthropic(file: File) -> File | str:
    """Return what `for_model` does, for the files that the API takes one by one."""
    taken = for_model(file, IMAGES_AND_PDF, link_types=IMAGES_AND_PDF)
    if isinstance(taken, str) or taken.data is None:
        return taken
    most_bytes = _MAX_ALL_BYTES if taken.media_type == PDF_TYPE else _MAX_IMAGE_BYTES
    fits = len(taken.data) <= most_bytes and _longest_side(taken) <= _MAX_PIXELS
    return taken if fits else for_model(file, ())


def _longest_side(file: File) -> int:
    return int(max(imagesize.get(BytesIO(file.data or b""))))


def with_newest_files(history: list[Message]) -> list[Message]:
    """Keep the newest files that fit in one request together. The older ones are left out."""
    count = size = longest_side = 0

    def within_limits(part: Part) -> Part:
        nonlocal count, size, longest_side
        if not isinstance(part, File) or isinstance(taken := for_anthropic(part), str):
            return part
        count += 1
        size += len(taken.data or b"")
        longest_side = max(longest_side, _longest_side(taken))
        most = _MAX_FILES if longest_side <= _MAX_PIXELS_AMONG_MANY else _MANY_FILES
        return part if count <= most and size <= _MAX_ALL_BYTES else left_out(part)

    newest_first = [
        replace(message, parts=tuple(map(within_limits, message.parts)))
        if message.role != "assistant" and files_of(message)
        else message
        for message in reversed(history)
    ]
    return newest_first[::-1]


def without_stale_thinking(history: list[Message]) -> list[Message]:
    """Keep only the thinking that follows the same messages as when it was signed.

    The API refuses any other, and also thinking with a gap in it. So all before a stale block goes too.
    Thinking with no `history_digest` is taken to be good only since the last message of a user.
    """
    last_asked = max(
        (at for at, message in enumerate(history) if message.role == "user"), default=len(history)
    )
    good_from = 0
    for position, (message, digest) in enumerate(zip(history, digests_before(history), strict=False)):
        is_good = message.history_digest == digest if message.history_digest else position > last_asked
        if not is_good and any(map(_is_signed, message.parts)):
            good_from = position + 1
    return [*map(_without_reasoning, history[:good_from]), *history[good_from:]]


def _is_signed(part: Part) -> bool:
    return isinstance(part, Reasoning) and part.provider_data is not None


def _without_reasoning(message: Message) -> Message:
    return replace(message, parts=tuple(part for part in message.parts if not isinstance(part, Reasoning)))
