"""Loading what a view's copy of a message lacks: its large values, and links in place of its large files."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from runwire import File, Message, Part, Run, RunwireError
from runwire.internal import read_patiently, request
from runwire_broker.gateway.auth.file_links import FileLink, link_secret_of
from runwire_broker.gateway.auth.origins import public_base
from runwire_broker.gateway.request_context import RequestContext
from runwire_protocol.commands import GetOutline, Outline
from runwire_protocol.wire import pack

T = TypeVar("T")

KEPT_SIZES = 200
"""How many messages' sizes one request remembers."""


class MessageSizes:
    """Measures messages for one request, and remembers the sizes of finished ones.

    Measuring a message means encoding it, and a request needs the same size at up to three stages.
    """

    def __init__(self) -> None:
        self._known: dict[str, int] = {}

    def of(self, message: Message) -> int:
        """Return the encoded size of a message in bytes."""
        size_bytes = self._known.get(message.id) or len(pack(message))
        if message.status != "streaming":
            self._known[message.id] = size_bytes
            if len(self._known) > KEPT_SIZES:
                del self._known[next(iter(self._known))]
        return size_bytes


class MessageLoader:
    """Loads one run's messages for one request. A `patient` loader waits for a broker that is away."""

    def __init__(self, context: RequestContext, run: Run, *, patient: bool) -> None:
        self.run = run
        self.sizes = MessageSizes()
        self._space = context.identity.space
        self._patient = patient
        self._link_base = public_base(context.request)
        self._link_secret = ""

    async def read(self, read: Callable[[], Awaitable[T]]) -> T:
        """Make one read from the broker. Raise `not_found` if what it asks for has gone."""
        reply = await (read_patiently(read) if self._patient else read())
        if reply is None:
            raise self.changed_error()
        return reply

    def changed_error(self) -> RunwireError:
        """Return the error for a transcript that was edited or deleted while it was being read."""
        return RunwireError("not_found", f"Run {self.run.id!r} was edited or deleted meanwhile. Ask again.")

    async def load_whole(self, message: Message) -> Message:
        """Fetch the text and values that were cut from a view's copy of a message, and return it with them.

        A file whose bytes were cut gets a link instead. Like the view's copy, it has no `provider_data`.
        """
        if not message.dropped_chars:
            return message
        files = [part for part in message.parts if isinstance(part, File)]
        if not self._link_secret and any(file.dropped_chars for file in files):
            self._link_secret = await self.read(partial(link_secret_of, self.run))
        outline = await self.read(partial(request, self.run, GetOutline(self.run.id, message.id)))
        return replace(message, parts=tuple(self._parts(outline, iter(files))), dropped_chars=0)

    def _parts(self, outline: Outline, shown_files: Iterator[File]) -> Iterator[Part]:
        """Yield the parts of a whole message, each file with the data that the view has or else with a link.

        A link needs its file's size, which only the view's copy in `shown_files` gives. So if the message has
        grown since that copy, the parts end before its first new file.
        """
        digests = iter(outline.digests)
        for part in outline.message.parts:
            if not isinstance(part, File):
                yield part
                continue
            shown = next(shown_files, None)
            if shown is None:
                return
            dropped_url_chars = len(part.url or "") - len(shown.url or "")
            dropped_bytes = shown.dropped_chars - dropped_url_chars
            has_data = dropped_bytes or shown.data is not None
            digest = next(digests, "") if has_data else ""
            link = FileLink(self._space, self.run.id, digest, dropped_bytes, part.media_type)
            url = part.url or (link.url(self._link_base, self._link_secret) if dropped_bytes else None)
            yield replace(part, data=shown.data, url=url)
