"""The route that a link to a file opens. It takes no token: the link's signature stands in for one."""

import asyncio
import re
import time
from weakref import WeakValueDictionary

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from runwire import Client, RunwireError
from runwire_broker.gateway.auth.file_links import Link
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.http.connections import departure

MAX_CHECKS = 16
"""How many links are checked with the broker at once. Anyone can make one up, so the others wait, each for
as long as its connection lasts."""
MAX_CHECKS_IN_A_SPACE = 4
"""A space whose node is away must not take up all of them."""

_HEADERS = {
    "accept-ranges": "bytes",
    "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
    "cross-origin-resource-policy": "cross-origin",
    "referrer-policy": "no-referrer",
    "vary": "origin",
    "x-content-type-options": "nosniff",
}
_INERT_TYPE = re.compile(
    r"(?!.*script|text/css|multipart/)[\w.+-]+/[\w.+-]+(; ?[\w-]+=[\w.-]+)*", re.ASCII | re.IGNORECASE
)
"""A type that is safe in a header, that no page can load as a script or a style of this origin, and whose
content brings no headers of its own."""
_RANGE = re.compile(r"bytes=([0-9]{1,18})-([0-9]{0,18})")


class Downloads:
    def __init__(self) -> None:
        self._checks = asyncio.Semaphore(MAX_CHECKS)
        self._checks_in: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        backend: Backend = scope["runwire"]
        link = Link.parse(scope["query_string"].decode("latin-1"))
        if link.expires <= time.time():
            raise RunwireError("forbidden", "The link has expired. Load the messages again for a new one.")
        client = backend.client.space(link.space)
        if not await backend.race(self._check(link, client), departure(receive)):
            raise RunwireError("unreachable", "The gateway is closing. Ask again.")
        # Counted apart, so that whoever has been given a link cannot use up its space's requests.
        with backend.quotas.admit(f"{link.space}\x1ffiles", scope):
            response = _response(request, link, await link.read(client))
            await backend.outgoing.respond(link.space, response, scope, receive, send)

    async def _check(self, link: Link, client: Client) -> bool:
        in_space = self._checks_in.setdefault(link.space, asyncio.Semaphore(MAX_CHECKS_IN_A_SPACE))
        async with in_space, self._checks:
            await link.check(client)
        return True


def _response(request: Request, link: Link, data: bytes) -> Response:
    headers = {
        **_HEADERS,
        "cache-control": f"private, immutable, max-age={max(0, int(link.expires - time.time()))}",
        "content-type": link.type if _INERT_TYPE.fullmatch(link.type) else "application/octet-stream",
    }
    if part := _range(request, len(data)):
        headers["content-range"] = f"bytes {part.start}-{part.stop - 1}/{len(data)}"
        return Response(data[part.start : part.stop], 206, headers)
    return Response(data, 200, headers)


def _range(request: Request, size: int) -> range | None:
    """The bytes that a player asks for. Safari plays nothing without this. Other forms get the whole file."""
    found = _RANGE.fullmatch(request.headers.get("range", ""))
    return range(int(found[1]), min(size, int(found[2] or size) + 1)) if found else None
