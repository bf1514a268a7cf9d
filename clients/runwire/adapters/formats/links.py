"""Decides whether a file's URL is safe to pass on to a server that may fetch it.

A user chooses the URL. Given one that is not on the public web, the server would read its own disk or its
private network for that user.
"""

import ipaddress
import re

from runwire_protocol.content.parts import File

_WEB_URL = re.compile(
    r"(?i)https?://(?:[\w%:.~-]*@)?(?P<host>[a-z0-9._-]+|\[[0-9a-f:.]+\])(?::[0-9]+)?(?:[/?#].*)?"
)
_PUBLIC_IPV6 = ipaddress.ip_network("2000::/3")
_PRIVATE_DOMAINS = (
    "arpa",
    "consul",
    "corp",
    "home",
    "internal",
    "lan",
    "local",
    "localdomain",
    "localhost",
    "svc",
)


def public_url(file: File) -> str | None:
    """Return the file's URL if it is an HTTP or HTTPS address on the public web, and otherwise None."""
    found = _WEB_URL.fullmatch(file.url or "")
    return file.url if found and _is_public(found["host"].lower().removesuffix(".")) else None


def _is_public(host: str) -> bool:
    """Whether `host` is a public IP address, or a name under a top-level domain that is not private."""
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        name, _, top_level = host.rpartition(".")
        return bool(name) and top_level[:1].isalpha() and top_level not in _PRIVATE_DOMAINS
    return address.is_global and (address.version == 4 or address in _PUBLIC_IPV6)
