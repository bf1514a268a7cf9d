"""Loading what a view's copy of a message lacks: its large values, and links in place of its large files."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from runwire import File, Message, Part, Run, RunwireError
from runwire.sync.message_diff import fetch
from runwire_broker.gateway.auth.file_links import Link, secret_of
from runwire_broker.gateway.auth.origins import public_base
from runwire_broker.gateway.request_context import Visit
from runwire_protocol.commands import GetOutline, Outline

T = TypeVar("T")


class Loader:
    """Loads a run's messages for one request. A `patient` one waits for a broker that is away."""

    def __init__(self, visit: Visit, run: Run, *, patient: bool) -> None:
        self.run, self._space, self._patient = run, visit.identity.space, patient
        self._base, self._secret = public_base(visit.request), ""

    async def ask(self, request: Callable[[], Awaitable[T]]) -> T:
        if (reply := await (fetch(request) if self._patient else request())) is None:
            raise self.changed()
        return reply

    def changed(self) -> RunwireError:
        return RunwireError("not_found", f"Run {self.run.id!r} was edited or deleted meanwhile. Ask again.")

    async def whole(self, message: Message) -> Message:
        if not message.dropped_chars:
            return message
        files = [part for part in message.parts if isinstance(part, File)]
        if not self._secret and any(file.dropped_chars for file in files):
            self._secret = await self.ask(partial(secret_of, self.run))
        outline = await self.ask(partial(self.run._ask, GetOutline(self.run.id, message.id)))
        return replace(message, parts=tuple(self._parts(outline, iter(files))), dropped_chars=0)

    def _parts(self, outline: Outline, shown_files: Iterator[File]) -> Iterator[Part]:
        """A file's size is known from the view. So a message that has grown ends before its first new one."""
        digests = iter(outline.digests)
        for part in outline.message.parts:
            if not isinstance(part, File):
                yield part
            elif (shown := next(shown_files, None)) is None:
                return
            else:
                size = shown.dropped_chars - len(part.url or "") + len(shown.url or "")
                digest = next(digests, "") if size or shown.data is not None else ""
                link = Link(self._space, self.run.id, digest, size, part.media_type)
                url = part.url or (link.url(self._base, self._secret) if size else None)
                yield replace(part, data=shown.data, url=url)
