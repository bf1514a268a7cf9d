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

OWN_HEADERS = (
    "ai-sdk-version",
    "authorization",
    "content-type",
    "idempotency-key",
    "last-event-id",
    "user-agent",
)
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
        allow_credentials=True,
        allow_methods=["*"],
        allow_headers=[*OWN_HEADERS, *TRACING_HEADERS, *settings.allowed_headers],
    )


def check_origin(request: HTTPConnection, settings: Settings, *, has_identify: bool) -> None:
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
    elif not (settings.has_issuer or has_identify):
        raise RunwireError(
            "forbidden", "Off loopback, the gateway needs jwt_secret, jwks_url or the hook `identify`."
        )
    if origin and origin.partition("://")[2] != host and origin not in settings.allowed_origins:
        raise RunwireError("forbidden", f"The origin {origin!r} is not in allowed_origins.")
    if settings.no_auth and not all(map(_is_this_machine, _hosts_on_the_way(request))):
        raise RunwireError(
            "forbidden", "no_auth is for this machine alone. Behind a proxy, set jwt_secret or jwks_url."
        )


def check_same_site(request: HTTPConnection, settings: Settings) -> None:
    """Raise `forbidden` if another site may have made the request, to which a browser adds cookies anyway.

    A token needs no such check, as only a page that has it can send it. Browsers name the page's origin on
    every WebSocket and on every request but a plain GET. For that they send `Sec-Fetch-Site` or `Referer`.
    """
    headers = request.headers
    site = headers.get("sec-fetch-site")
    origin = headers.get("origin")
    if origin is None and site is None and (referer := headers.get("referer")):
        origin = "/".join(referer.split("/")[:3])
    if origin in settings.allowed_origins:
        return
    if site not in (None, "same-origin", "none") or not (origin is None or _is_own(origin, request)):
        raise RunwireError(
            "forbidden", "Cookies count only from the gateway's own origin on HTTPS, and allowed_origins."
        )


def _is_own(origin: str, request: HTTPConnection) -> bool:
    """Whether an origin is surely the gateway's own.

    Off loopback one on plain HTTP never is: a proxy may have taken the request by HTTPS without saying so.
    """
    host = request.headers.get("host", "").lower()
    scheme = request.headers.get("x-forwarded-proto") or request.scope.get("scheme", "http")
    if scheme.partition(",")[0].strip() in ("https", "wss"):
        return origin == f"https://{host}"
    return origin == f"http://{host}" and _is_this_machine(host)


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
