"""Checking where a request comes from, and working out the address at which its caller sees the gateway."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection

from runwire import RunwireError
from runwire.config.addresses import host_of, is_loopback
from runwire_broker.settings import Settings

OWN_HEADERS = ("authorization", "content-type", "idempotency-key", "last-event-id", "user-agent")
"""The request headers that the routes read, and `user-agent`, which some versions of the AI SDK set."""
TRACING_HEADERS = ("baggage", "sentry-trace", "traceparent", "tracestate")
"""The request headers that monitoring libraries add to every request of a page."""

_HEADER_WITH_HOSTS = re.compile(
    r"host|x-real-ip|x-forwarded-(?!(?:proto|scheme|ssl|port|prefix|uri|method)$).*"
)
"""Matches the name of each header whose value may be a list of hosts."""


def cors(settings: Settings) -> Middleware:
    """Return middleware that answers the preflights of pages in `allowed_origins`, and lets them read
    replies.
    """
    return Middleware(
        CORSMiddleware,
        allow_origins=settings.allowed_origins,
        allow_methods=["*"],
        allow_headers=[*OWN_HEADERS, *TRACING_HEADERS, *settings.allowed_headers],
    )


def check_origin(request: HTTPConnection, settings: Settings) -> None:
    """Raise `forbidden` if a request's Host, Origin or proxy headers show that it must not be served.

    Listening on loopback is no protection by itself: any site can make a browser call a loopback port, or
    point a name of its own at it.
    """
    host = request.headers.get("host", "").lower()
    origin = request.headers.get("origin")
    own_address, _ = request.scope.get("server") or ("", None)
    if is_loopback(own_address):
        name = host_of(f"//{host}")
        if not is_loopback(name) and name not in map(host_of, settings.allowed_origins):
            raise RunwireError("forbidden", f"The host {host!r} is not that of any of allowed_origins.")
    elif not settings.has_issuer:
        raise RunwireError("forbidden", "Off loopback, the gateway needs jwt_secret or jwks_url. Set one.")
    if origin and origin.partition("://")[2] != host and origin not in settings.allowed_origins:
        raise RunwireError("forbidden", f"The origin {origin!r} is not in allowed_origins.")
    if settings.no_auth and not all(map(_is_this_machine, _hosts_on_the_way(request))):
        raise RunwireError(
            "forbidden", "no_auth is for this machine alone. Behind a proxy, set jwt_secret or jwks_url."
        )


def public_base(request: HTTPConnection) -> str:
    """Return what this gateway's URLs start with for the request's caller, who may be behind a proxy.

    A caller can forge the headers that this reads, but only the reply to that caller is made from them.
    """
    headers = {name: value.partition(",")[0].strip() for name, value in reversed(request.headers.items())}
    prefix = headers.get("x-forwarded-prefix", "").rstrip("/")
    root = quote(request.scope.get("root_path", "").rstrip("/"))
    if not root.startswith(prefix):
        root = prefix + root
    if headers.get("sec-fetch-site") == "same-origin":
        return root  # a relative URL is right whatever a proxy has done to the scheme and the host
    forwarded = dict(re.findall(r'(\w+)="?([^";]*)', headers.get("forwarded", "").lower()))
    host = headers.get("x-forwarded-host") or forwarded.get("host") or headers.get("host", "")
    # Browsers let a page on HTTPS call plain HTTP only on loopback.
    is_secure = headers.get("origin", "").startswith("https:") and not _is_this_machine(host)
    own_scheme = "https" if is_secure else request.scope.get("scheme", "http")
    return f"{headers.get('x-forwarded-proto') or forwarded.get('proto') or own_scheme}://{host}{root}"


def _hosts_on_the_way(request: HTTPConnection) -> Iterator[str]:
    """Yield each host that a request says it came from, went through or was meant for."""
    if request.client:  # a server that trusts its proxy has moved X-Forwarded-For here
        yield request.client.host
    for name, value in request.headers.items():
        if name == "forwarded":
            pairs = (pair.strip().partition("=") for pair in re.split("[,;]", value))
            yield from (host for key, _, host in pairs if key.lower() != "proto")
        elif _HEADER_WITH_HOSTS.fullmatch(name):
            yield from value.split(",")


def _is_this_machine(host: str) -> bool:
    bare = host.strip(' "')
    return is_loopback(bare) or is_loopback(host_of(f"//{bare}"))
