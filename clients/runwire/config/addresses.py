"""Parsing, classifying and resolving the network addresses of brokers and gateways."""

import ipaddress
import re
import socket
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from runwire_protocol.errors import RunwireError

DEFAULT_URL = "tcp://127.0.0.1:7420"
DEFAULT_HTTP = "127.0.0.1:7480"

_TCP_URL = re.compile(r"tcp://([A-Za-z0-9][A-Za-z0-9._-]*|\*|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})/?")
_LITERAL_HOST = re.compile(r"[0-9.]+|\*|\[.*")
"""Matches a host that needs no lookup: an IPv4 address, the wildcard, or an IPv6 address in brackets."""


class Address(NamedTuple):
    """A host and a TCP port. An IPv6 host keeps its brackets, and the host `*` means every interface."""

    host: str
    port: int

    @classmethod
    def parse(cls, url: str) -> "Address":
        """Parse `tcp://HOST:PORT`. Anything else raises `invalid`."""
        found = _TCP_URL.fullmatch(url.strip())
        if not found or int(found[2]) > 65535:
            raise RunwireError("invalid", f"{url!r} is not a broker's address. One looks like {DEFAULT_URL}.")
        return cls(found[1], int(found[2]))

    @classmethod
    def parse_http(cls, address: str) -> "Address":
        """Parse a gateway's `HOST:PORT`, with or without `http://` before it."""
        return cls.parse("tcp://" + address.strip().removeprefix("http://"))

    def __str__(self) -> str:
        return f"tcp://{self.host}:{self.port}"

    @property
    def is_ipv6(self) -> bool:
        return self.host.startswith("[")

    @property
    def is_name(self) -> bool:
        """Whether the host is a name, which may stand for IPv4, IPv6 or both."""
        return not _LITERAL_HOST.fullmatch(self.host)

    def in_family(self, *, ipv6: bool) -> "Address":
        """Replace `localhost` with the IPv4 or IPv6 loopback address. Any other host stays as it is.

        `localhost` is trusted to be loopback, so no resolver is asked what it means.
        """
        if self.host != "localhost":
            return self
        return self._replace(host="[::1]" if ipv6 else "127.0.0.1")

    def resolved(self) -> "Address":
        """Replace a host name with the first of its IP addresses on which this machine can listen.

        IPv4 goes before IPv6. A name without such an address stays as it is, because ZeroMQ also accepts the
        name of a network interface.
        """
        if self.host == "localhost":
            return self.in_family(ipv6=False)
        if not self.is_name:
            return self
        try:
            found = socket.getaddrinfo(self.host, 0, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            return self
        ipv4_first = sorted(found, key=lambda each: each[0] != socket.AF_INET)
        for family, *_, socket_address in ipv4_first:
            with suppress(OSError), socket.socket(family) as trial:
                trial.bind(socket_address)
                ip = str(socket_address[0])
                return self._replace(host=ip if family == socket.AF_INET else f"[{ip}]")
        return self

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def is_wildcard(self) -> bool:
        """Whether the host means every interface, as `*`, `0.0.0.0` and `[::]` do."""
        try:
            return ipaddress.ip_address(self.host.strip("[]")).is_unspecified
        except ValueError:
            return self.host == "*"


def parse_url(url: str) -> tuple[list[Address], str | None]:
    """Split a client's URL into its brokers' addresses and the path of its key file, if it names one.

    The addresses have commas between them. The path follows `?key=`, and is not percent-decoded.
    """
    addresses, has_query, query = url.strip().partition("?")
    path = query.removeprefix("key=")
    if has_query and (path in ("", query) or "?key=" in path):
        raise RunwireError("invalid", f"A key file goes once, at the end: {DEFAULT_URL}?key=client.key.")
    urls = addresses.replace(",", " ").split() or [addresses]  # so that an empty URL is refused too
    return [Address.parse(each) for each in urls], path or None


def host_of(url: str) -> str:
    """Return the host of a URL of any scheme, or "" if it has none."""
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def is_loopback(host: str) -> bool:
    """Whether `host` is `localhost` or a loopback IP address. No other name is looked up."""
    if host in ("localhost", "127.0.0.1"):  # a gateway asks for each request, and parsing is slow
        return True
    try:
        return ipaddress.ip_address(host.strip("[]").removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False
