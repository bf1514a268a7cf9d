"""What `/messages` last gave a caller of an answer that was under way, for the resume that follows.

Old versions of the AI SDK add a resumed answer to the one that they have loaded. Some name their version when
they resume, but a page loads with a `fetch` of its own, which names none. So the resume must leave out what
the load gave. Without a note, as on another gateway, the answer is replayed whole.
"""

import time

from msgspec.json import decode, encode

from runwire_broker.gateway.front_ends.ai_sdk.parts import QUESTION
from runwire_broker.gateway.front_ends.ai_sdk.posted import UiPart
from runwire_broker.gateway.front_ends.chunks import Chunk
from runwire_broker.gateway.request_context import RequestContext
from runwire_protocol.limits import KIB

KEPT_S = 30
MAX_LOADS = 256
MAX_LOAD_BYTES = 64 * KIB
_OUTLINE_FIELDS = {"type", "id", "text", "toolCallId", "state", "providerExecuted"}


class LoadedAnswer:
    """The outline of the last answer in one reply of `/messages`: its prose, and no other values."""

    def __init__(self) -> None:
        self.start("")
        self.expires_at = time.monotonic() + KEPT_S
        self.pages = 1
        """How many pages have loaded and not yet resumed."""

    def start(self, prompt_id: str) -> None:
        """Begin with the answer to a prompt, which has this id in the front end. An empty id is for none."""
        self.prompt_id = prompt_id
        self._size_bytes = 0
        self._outlines: list[bytes] = []

    def add(self, part: Chunk) -> None:
        if not self.prompt_id:
            return
        kept = part if part["type"] == QUESTION else part.keys() & _OUTLINE_FIELDS
        self._outlines.append(encode({key: part[key] for key in kept}))
        self._size_bytes += len(self._outlines[-1])
        if self._size_bytes > MAX_LOAD_BYTES:
            self.start("")

    def parts(self) -> list[UiPart]:
        return [decode(outline, type=UiPart) for outline in self._outlines]


def note_load(context: RequestContext, load: LoadedAnswer | None) -> None:
    """Keep `load` in place of the caller's last of this chat. None is for a load of a finished answer."""
    loads = context.backend.recent_loads
    earlier = loads.pop(_key(context), None)
    if load:
        load.pages += earlier.pages if earlier else 0
        loads[_key(context)] = load
    if len(loads) > MAX_LOADS:
        del loads[next(iter(loads))]


def take_load(context: RequestContext, prompt_id: str) -> LoadedAnswer | None:
    """Return the caller's last load of the answer to a prompt, if a page has yet to resume after it."""
    load: LoadedAnswer | None = context.backend.recent_loads.get(_key(context))
    if not load or not load.pages or load.prompt_id != prompt_id or time.monotonic() > load.expires_at:
        return None
    load.pages -= 1
    return load


def _key(context: RequestContext) -> tuple[str | None, ...]:
    return context.identity.space, context.identity.subject, context.path["id"]
