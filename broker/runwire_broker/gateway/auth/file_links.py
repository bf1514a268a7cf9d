"""Signed links to stored files, for front ends that can only show a file by its URL.

A link names a file by its run and its SHA-256, so it still holds after an edit that keeps the file. Each run
has its own secret, which the broker stores. So any gateway can check a link, and none outlives its run.
"""

import hmac
import re
import secrets
import time
from contextlib import suppress
from typing import Annotated, Self
from urllib.parse import parse_qsl, urlencode

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from runwire import Client, Run, RunwireError
from runwire_broker.gateway.http.parsing import convert
from runwire_protocol import commands as c
from runwire_protocol import wire
from runwire_protocol.ids import AnyId, Label, Space

PATH = "/v1/files"
LINK_S = 3600
"""A link lasts at most this long, and at least half of it. Meanwhile it is the same, so browsers cache it."""
MAX_URL_CHARS = 8192

_URL = re.compile(rf"{PATH}\?([^#]*)")
_Number = Annotated[int, Meta(ge=0, le=2**53)]


class Link(Struct, frozen=True):
    """The query of a link. The signature covers all the other fields."""

    space: Space
    run: AnyId
    digest: c.Digest
    size: _Number
    type: Label
    expires: _Number = 0
    signature: c.Digest = "0" * 64

    @classmethod
    def parse(cls, query: str) -> "Link":
        link: Link = convert(dict(parse_qsl(query, keep_blank_values=True)), cls, strict=False)
        return link

    @classmethod
    def find(cls, url: str) -> "Link | None":
        """The link that a URL is, at whatever host and prefix, or None for any other URL."""
        with suppress(RunwireError):
            if len(url) <= MAX_URL_CHARS and (found := _URL.search(url)):
                return cls.parse(found[1])
        return None

    def url(self, base: str, secret: str) -> str:
        period_s = LINK_S // 2
        link = replace(self, expires=(int(time.time()) // period_s + 2) * period_s)
        return f"{base}{PATH}?{urlencode(asdict(link._signed(secret)))}"

    async def check(self, client: Client) -> None:
        """Raise unless it was made for this run of the client's space. It may have expired."""
        try:
            secret = await client.run(self.run)._ask(c.GetLinkSecret(self.run))
        except RunwireError as error:  # a stranger must not learn which runs exist
            raise _unknown() if error.code == "not_found" else error from None
        if not (secret and hmac.compare_digest(self.signature, self._signed(secret).signature)):
            raise _unknown()

    async def read(self, client: Client) -> bytes:
        return await client.run(self.run)._ask(c.GetFile(self.run, self.digest))

    def _signed(self, secret: str) -> Self:
        signed = wire.pack((self.space, self.run, self.digest, self.size, self.type, self.expires))
        return replace(self, signature=hmac.digest(secret.encode(), signed, "sha256").hex())


def _unknown() -> RunwireError:
    return RunwireError("not_found", "The link to a file is not valid here, or its run was deleted.")


async def secret_of(run: Run) -> str:
    """The run's secret, which the first link to one of its files causes to be made."""
    stored = await run._ask(c.GetLinkSecret(run.id))
    return stored or await run._ask(c.SetLinkSecret(run.id, secrets.token_hex(32)))
