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
from runwire.internal import request
from runwire_broker.gateway.http.parsing import convert
from runwire_protocol import commands as c
from runwire_protocol import wire
from runwire_protocol.ids import AnyId, Label, Space

PATH = "/v1/files"
"""The path of the route that serves links."""
LINK_S = 3600
"""The longest that a link lasts. A file's link stays the same for half as long, so browsers can cache it."""
MAX_URL_CHARS = 8192
"""A longer URL is not taken for a link."""

_URL = re.compile(rf"{PATH}\?([^#]*)")
_Number = Annotated[int, Meta(ge=0, le=2**53)]


class FileLink(Struct, frozen=True):
    """A signed link to a stored file, as the fields of its query. The signature covers all the others."""

    space: Space
    run: AnyId
    digest: c.Digest
    size: _Number
    type: Label
    expires: _Number = 0
    signature: c.Digest = "0" * 64

    @classmethod
    def parse(cls, query: str) -> "FileLink":
        link: FileLink = convert(dict(parse_qsl(query, keep_blank_values=True)), cls, strict=False)
        return link

    @classmethod
    def find(cls, url: str) -> "FileLink | None":
        """Parse a URL as a link, whatever its host and prefix. Return None if it is any other URL."""
        with suppress(RunwireError):
            found = _URL.search(url) if len(url) <= MAX_URL_CHARS else None
            if found:
                return cls.parse(found[1])
        return None

    def url(self, base: str, secret: str) -> str:
        """Give the link an expiry, sign it with its run's secret, and return its URL under `base`."""
        period_s = LINK_S // 2
        link = replace(self, expires=(int(time.time()) // period_s + 2) * period_s)
        return f"{base}{PATH}?{urlencode(asdict(link._signed(secret)))}"

    async def check(self, client: Client) -> None:
        """Raise `not_found` unless the link was signed with its run's secret. Its expiry is not checked.

        The run is looked up in `client`'s space, so a link from another space fails.
        """
        try:
            secret = await request(client, c.GetLinkSecret(self.run))
        except RunwireError as error:  # a stranger must not learn which runs exist
            raise _invalid_link() if error.code == "not_found" else error from None
        if not (secret and hmac.compare_digest(self.signature, self._signed(secret).signature)):
            raise _invalid_link()

    async def read(self, client: Client) -> bytes:
        """Fetch the file's bytes from the broker. Call `check` first."""
        return await request(client, c.GetFile(self.run, self.digest))

    def _signed(self, secret: str) -> Self:
        signed = wire.pack((self.space, self.run, self.digest, self.size, self.type, self.expires))
        return replace(self, signature=hmac.digest(secret.encode(), signed, "sha256").hex())


def _invalid_link() -> RunwireError:
    return RunwireError("not_found", "The link to a file is not valid here, or its run was deleted.")


async def link_secret_of(run: Run) -> str:
    """Return the secret that signs a run's links, and make one if the run has none yet."""
    stored = await request(run, c.GetLinkSecret(run.id))
    return stored or await request(run, c.SetLinkSecret(run.id, secrets.token_hex(32)))
