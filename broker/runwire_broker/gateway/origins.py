"""Which pages may call the gateway: the checks of Host and Origin."""

from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from runwire import RunwireError
from runwire.addresses import is_loopback
from runwire_broker.settings import Settings


def check_origin(request: HTTPConnection, settings: Settings) -> None:
    """Any site can make a browser call a loopback port, or point a name of its own at it."""
    host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
    if is_loopback((request.scope.get("server") or ("",))[0]):
        name = _name(f"//{host}")
        if not is_loopback(name) and name not in map(_name, settings.allowed_origins):
            raise RunwireError("forbidden", f"The host {host!r} is not that of any of allowed_origins.")
    elif not settings.has_key:
        raise RunwireError("forbidden", "Off loopback, the gateway needs jwt_secret or jwks_url. Set one.")
    if origin and origin.partition("://")[2] != host and origin not in settings.allowed_origins:
        raise RunwireError("forbidden", f"The origin {origin!r} is not in allowed_origins.")


def _name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
