"""The addresses of brokers and gateways."""

import ipaddress
import re
import socket
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from runwire_protocol.errors import RunwireError

DEFAULT_URL = "tcp://127.0.0.1:7420"
DEFAULT_HTTP = "127.0.0.1:7480"

_URL = re.compile(r"tcp://([A-Za-z0-9][A-Za-z0-9._-]*|\*|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})/?")
_NUMERIC = re.compile(r"[0-9.]+|\*|\[.*")


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, url: str) -> "Address":
        found = _URL.fullmatch(url.strip())
        if not found or int(found[2]) > 65535:
            raise RunwireError("invalid", f"{url!r} is not a broker's address. One looks like {DEFAULT_URL}.")
        return cls(found[1], int(found[2]))

    @classmethod
    def parse_http(cls, address: str) -> "Address":
        return cls.parse("tcp://" + address.strip().removeprefix("http://"))

    def __str__(self) -> str:
        return f"tcp://{self.host}:{self.port}"

    @property
    def is_ipv6(self) -> bool:
        return self.host.startswith("[")

    @property
    def is_name(self) -> bool:
        """Whether the host is a name, which may stand for IPv4, IPv6 or both."""
        return not _NUMERIC.fullmatch(self.host)

    def in_family(self, *, ipv6: bool) -> "Address":
        """`localhost` counts as loopback, so no resolver is asked for it. Other hosts stay as they are."""
        return self._replace(host="[::1]" if ipv6 else "127.0.0.1") if self.host == "localhost" else self

    def resolved(self) -> "Address":
        """For listening: the first of a name's addresses that is this machine's, IPv4 before IPv6.

        A name that has none stays as it is, because ZeroMQ also takes an interface's.
        """
        if self.host == "localhost":
            return self.in_family(ipv6=False)
        try:
            found = socket.getaddrinfo(self.host, 0, type=socket.SOCK_STREAM) if self.is_name else []
        except (OSError, UnicodeError):
            return self
        for family, *_, place in sorted(found, key=lambda each: each[0] != socket.AF_INET):
            with suppress(OSError), socket.socket(family) as trial:
                trial.bind(place)
                return self._replace(host=str(place[0]) if family == socket.AF_INET else f"[{place[0]}]")
        return self

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def is_wildcard(self) -> bool:
        try:
            return ipaddress.ip_address(self.host.strip("[]")).is_unspecified
        except ValueError:
            return self.host == "*"


def parse_url(url: str) -> tuple[list[Address], str | None]:
    """A client's URL: addresses with commas between, and then perhaps `?key=` and a path, as it is."""
    addresses, mark, query = url.strip().partition("?")
    path = query.removeprefix("key=")
    if mark and (path in ("", query) or "?key=" in path):
        raise RunwireError("invalid", f"A key file goes once, at the end: {DEFAULT_URL}?key=client.key.")
    return [Address.parse(each) for each in addresses.replace(",", " ").split() or [addresses]], path or None


def host_of(url: str) -> str:
    """The host in any URL, or "" if it has none."""
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]").removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"
