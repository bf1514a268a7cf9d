"""Bearer tokens: who is calling, and for which space."""

import asyncio
import math
import time
from collections.abc import Sequence
from typing import Any

import jwt
import msgspec
from starlette.requests import Request

from runwire import RunwireError
from runwire.extras import needs
from runwire_broker.settings import Settings
from runwire_protocol import wire
from runwire_protocol.ids import Id, Label, Space

_SECRET = ["HS256", "HS384", "HS512"]
_PUBLIC_KEY = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_PER_TOKEN = ("exp", "iat", "jti", "nbf")


class Identity(msgspec.Struct, frozen=True):
    space: Space = "default"
    author: Label | None = None
    agents: tuple[Id, ...] | None = None
    """The only agents that it may call, or None for all."""
    claims: Any = None
    expires_at: float = math.inf

    @classmethod
    def of(cls, claims: dict[str, Any]) -> "Identity":
        """A send that is retried with a renewed token is the same send, so `claims` lacks what differs."""
        lasting = {name: value for name, value in claims.items() if name not in _PER_TOKEN}
        subject, expiry = claims.get("sub", ""), claims.get("exp", math.inf)
        space = claims.get("space", subject)
        identity = wire.checked(cls(space, subject or None, claims.get("agents"), lasting, expiry))
        if identity.space != space:  # mending would make one space of several
            raise RunwireError("invalid", "The space is not valid Unicode.")
        return identity

    def check_expiry(self) -> None:
        if time.time() >= self.expires_at:
            raise expired()


def bearer_of(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def expired() -> RunwireError:
    return RunwireError("unauthorized", "The token has expired. Get a new one.")


def issue(
    secret: str,
    subject: str,
    *,
    space: str | None = None,
    agents: Sequence[str] | None = None,
    seconds: float = 3600,
    audience: str = "",
    issuer: str = "",
) -> str:
    claims = {
        "sub": subject,
        "space": space,
        "agents": agents,
        "exp": math.ceil(time.time() + seconds),
        "aud": audience or None,
        "iss": issuer or None,
    }
    given = {name: value for name, value in claims.items() if value is not None}
    Identity.of(given)
    return jwt.encode(given, secret, _SECRET[0])


class _Provider(jwt.PyJWKClient):
    def get_signing_keys(self, refresh: bool = False) -> list[jwt.PyJWK]:
        """Whatever goes wrong here is not the token's fault, and a 401 would sign its user out."""
        try:
            return super().get_signing_keys(refresh)
        except (jwt.PyJWTError, OSError, ValueError) as error:
            raise jwt.PyJWKClientConnectionError from error


class Verifier:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keys = _Provider(settings.jwks_url, timeout=5) if settings.jwks_url else None
        if self._keys:
            with needs("jwks"):
                import cryptography  # noqa: F401

    async def identify(self, token: str | None) -> Identity:
        settings = self._settings
        if not settings.has_key:
            return Identity()
        if not token:
            raise RunwireError("unauthorized", "Send a bearer token. `runwire token` makes one.")
        try:
            claims = jwt.decode(
                token,
                await self._key(token),
                _PUBLIC_KEY if self._keys else _SECRET,
                audience=settings.jwt_audience or None,
                issuer=settings.jwt_issuer or None,
                options={"verify_iat": False},  # the issuer's clock may be ahead
            )
            return Identity.of(claims)
        except jwt.ExpiredSignatureError:
            raise expired() from None
        except jwt.InvalidAudienceError:
            raise RunwireError("unauthorized", "The token's audience is not jwt_audience.") from None
        except jwt.PyJWKClientConnectionError:
            raise RunwireError("unreachable", "No keys can be fetched from jwks_url. Check it.") from None
        except (jwt.PyJWTError, RunwireError, ValueError, RecursionError) as error:
            raise RunwireError("unauthorized", f"The token is not valid: {str(error)[:200]}") from None

    async def _key(self, token: str) -> str | jwt.PyJWK:
        if self._keys:
            return await asyncio.to_thread(self._keys.get_signing_key_from_jwt, token)
        return self._settings.jwt_secret
