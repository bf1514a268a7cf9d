"""Where a request may come from: the checks of its address, its Host, its Origin and a proxy's headers."""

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
"""What the routes read, and the one that some versions of the AI SDK set."""
TRACING_HEADERS = ("baggage", "sentry-trace", "traceparent", "tracestate")
"""Monitoring libraries add these to every request of a page."""

_NAMES_HOSTS = re.compile(r"host|x-real-ip|x-forwarded-(?!(?:proto|scheme|ssl|port|prefix|uri|method)$).*")


def cors(settings: Settings) -> Middleware:
    """What answers the preflights of pages in `allowed_origins`, and lets them read replies."""
    return Middleware(
        CORSMiddleware,
        allow_origins=settings.allowed_origins,
        allow_methods=["*"],
        allow_headers=[*OWN_HEADERS, *TRACING_HEADERS, *settings.allowed_headers],
    )


def check_origin(request: HTTPConnection, settings: Settings) -> None:
    """Any site can make a browser call a loopback port, or point a name of its own at it."""
    host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
    if is_loopback((request.scope.get("server") or ("",))[0]):
        name = host_of(f"//{host}")
        if not is_loopback(name) and name not in map(host_of, settings.allowed_origins):
            raise RunwireError("forbidden", f"The host {host!r} is not that of any of allowed_origins.")
    elif not settings.has_issuer:
        raise RunwireError("forbidden", "Off loopback, the gateway needs jwt_secret or jwks_url. Set one.")
    if origin and origin.partition("://")[2] != host and origin not in settings.allowed_origins:
        raise RunwireError("forbidden", f"The origin {origin!r} is not in allowed_origins.")
    if settings.no_auth and not all(map(_is_here, _hosts_on_the_way(request))):
        raise RunwireError(
            "forbidden", "no_auth is for this machine alone. Behind a proxy, set jwt_secret or jwks_url."
        )


def public_base(request: HTTPConnection) -> str:
    """What the URLs of this gateway start with, for whoever made this request.

    A caller can forge these headers, but only the reply to that caller is made from them.
    """
    headers = {name: value.partition(",")[0].strip() for name, value in reversed(request.headers.items())}
    prefix = headers.get("x-forwarded-prefix", "").rstrip("/")
    if not (root := quote(request.scope.get("root_path", "").rstrip("/"))).startswith(prefix):
        root = prefix + root
    if headers.get("sec-fetch-site") == "same-origin":
        return root  # which is right whatever a proxy has done to the scheme and the host
    forwarded = dict(re.findall(r'(\w+)="?([^";]*)', headers.get("forwarded", "").lower()))
    host = headers.get("x-forwarded-host") or forwarded.get("host") or headers.get("host", "")
    # A page on HTTPS can have called nothing else, unless it was on loopback.
    is_secure = headers.get("origin", "").startswith("https:") and not _is_here(host)
    own_scheme = "https" if is_secure else request.scope.get("scheme", "http")
    return f"{headers.get('x-forwarded-proto') or forwarded.get('proto') or own_scheme}://{host}{root}"


def _hosts_on_the_way(request: HTTPConnection) -> Iterator[str]:
    """Each host that a request says it came from, went through or was meant for."""
    if request.client:  # a server that trusts its proxy has moved X-Forwarded-For here
        yield request.client.host
    for name, value in request.headers.items():
        if name == "forwarded":
            pairs = (pair.strip().partition("=") for pair in re.split("[,;]", value))
            yield from (host for key, _, host in pairs if key.lower() != "proto")
        elif _NAMES_HOSTS.fullmatch(name):
            yield from value.split(",")


def _is_here(host: str) -> bool:
    bare = host.strip(' "')
    return is_loopback(bare) or is_loopback(host_of(f"//{bare}"))
