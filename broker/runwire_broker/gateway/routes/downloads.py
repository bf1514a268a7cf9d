"""The route that serves a link to a file. It takes no token: the link's signature stands in for one."""

import asyncio
import re
import time
from weakref import WeakValueDictionary

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from runwire import Client, RunwireError
from runwire_broker.gateway.auth.file_links import FileLink
from runwire_broker.gateway.backend import Backend
from runwire_broker.gateway.http.connections import until_disconnected
from runwire_broker.gateway.limits.quotas import Account

MAX_CHECKS = 16
"""How many links are checked with the broker at once, since anyone can make one up.

The others wait, each for as long as its connection lasts.
"""
MAX_CHECKS_IN_A_SPACE = 4
"""How many of those checks one space may have, so that a space whose node is away cannot take them all."""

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
"""Matches a media type that may be served as it is.

Such a type is safe in a header, no page can load it as a script or a style of this origin, and its content
brings no headers of its own.
"""
_RANGE = re.compile(r"bytes=([0-9]{1,18})-([0-9]{0,18})")


class DownloadEndpoint:
    """The ASGI app that checks a link to a file and replies with the file."""

    def __init__(self) -> None:
        self._checks = asyncio.Semaphore(MAX_CHECKS)
        self._checks_by_space: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        backend: Backend = scope["runwire"]
        link = FileLink.parse(scope["query_string"].decode("latin-1"))
        if link.expires <= time.time():
            raise RunwireError("forbidden", "The link has expired. Load the messages again for a new one.")
        client = backend.connection.client(link.space)
        if not await backend.race(self._check(link, client), until_disconnected(receive)):
            raise RunwireError("unreachable", "The gateway is closing. Ask again.")
        with backend.quotas.admit(Account(link.space, by_link=True), scope):
            response = _response(request, link, await link.read(client))
            await backend.outgoing.respond(link.space, response, scope, receive, send)

    async def _check(self, link: FileLink, client: Client) -> bool:
        """Check the link's signature, once few enough other links are being checked.

        Return True, because `race` returns None when the caller leaves or the gateway closes.
        """
        in_space = self._checks_by_space.setdefault(link.space, asyncio.Semaphore(MAX_CHECKS_IN_A_SPACE))
        async with in_space, self._checks:
            await link.check(client)
        return True


def _response(request: Request, link: FileLink, data: bytes) -> Response:
    """Return the response with a file, or with the range of it that the request asks for."""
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
    """Return the byte range that a request asks for, or None for the whole file.

    Safari plays no media without ranges. Only the forms `N-` and `N-M` are understood. A range that holds
    none of the file's bytes is returned empty, and also gets the whole file.
    """
    found = _RANGE.fullmatch(request.headers.get("range", ""))
    return range(int(found[1]), min(size, int(found[2] or size) + 1)) if found else None
