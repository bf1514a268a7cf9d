"""Bearer tokens: who is calling, and for which space."""

import hmac
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import jwt
import msgspec
from starlette.requests import Request

from runwire import RunwireError
from runwire.config.keys import Keys
from runwire_broker.gateway.auth.provider import Provider
from runwire_broker.settings import Settings
from runwire_protocol import wire
from runwire_protocol.ids import Id, Label, Space

LASTS_S = 24 * 3600
LEEWAY_S = 60
"""How far an issuer's clock may be ahead of the gateway's."""
LATEST_EXP_S = 10**11
"""In seconds that is the year 5138, and in milliseconds 1973."""
METRICS_SPACE = "runwire:metrics"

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

    @property
    def has_expired(self) -> bool:
        return time.time() >= self.expires_at

    def check_expiry(self) -> None:
        if self.has_expired:
            raise expired()


def bearer_of(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def expired() -> RunwireError:
    return RunwireError("unauthorized", "The token has expired. Get a new one.")


@dataclass(frozen=True)
class Issuer:
    """A source of tokens, and what its tokens must say."""

    secret: bytes = field(repr=False)
    """Empty for an identity provider, which signs with keys of its own."""
    audience: str = ""
    name: str = ""
    space_claim: str = ""

    @classmethod
    def of_keys(cls, keys: Keys) -> "Issuer":
        return cls(hmac.digest(keys.secret, b"runwire gateway tokens", "sha512"))

    @classmethod
    def of_settings(cls, settings: Settings) -> "Issuer":
        """A provider's own `space` claim may mean anything, and its users may be able to set it."""
        space_claim = settings.jwt_space_claim or ("sub" if settings.jwks_url else "")
        return cls(settings.jwt_secret.encode(), settings.jwt_audience, settings.jwt_issuer, space_claim)

    def issue(
        self,
        subject: str | None,
        *,
        space: str | None = None,
        agents: Sequence[str] | None = None,
        seconds: float = LASTS_S,
    ) -> str:
        if self.space_claim == "sub" and space not in (None, subject):
            raise RunwireError("invalid", "jwt_space_claim is `sub`, so a token's space is its subject.")
        claims = {
            self.space_claim or "space": subject if space is None and self.space_claim else space,
            "sub": subject,
            "agents": agents,
            "exp": math.ceil(time.time() + seconds),
            "aud": self.audience or None,
            "iss": self.name or None,
        }
        given = {name: value for name, value in claims.items() if value is not None}
        self._identity(given)
        return jwt.encode(given, self.secret, _SECRET[0])

    def verify(self, token: str, public_key: jwt.PyJWK | None = None) -> Identity:
        claims = jwt.decode(
            token,
            public_key or self.secret,
            _PUBLIC_KEY if public_key else _SECRET,
            audience=self.audience or None,
            issuer=self.name or None,
            leeway=LEEWAY_S,
            options={"require": ["exp"], "verify_iat": False},
        )
        identity = self._identity(claims)
        if identity.has_expired:  # PyJWT applies the leeway to `exp` too
            raise jwt.ExpiredSignatureError
        return identity

    def _identity(self, claims: dict[str, Any]) -> Identity:
        """Its `claims` lack those that differ in every token, so that a renewed token has the same."""
        claim = self.space_claim or ("space" if "space" in claims else "sub")
        if claim not in claims:
            raise RunwireError("invalid", f"It has no `{claim}` claim to name its space.")
        lasting = {name: value for name, value in claims.items() if name not in _PER_TOKEN}
        space, author = claims[claim], claims.get("sub") or None
        identity = wire.checked(Identity(space, author, claims.get("agents"), lasting, claims["exp"]))
        if identity.space != space:  # mending would make one space of several
            raise RunwireError("invalid", "The space is not valid Unicode.")
        if identity.expires_at > LATEST_EXP_S:
            raise RunwireError("invalid", "Its `exp` seems to be in milliseconds. It must be in seconds.")
        # Users often choose their own names.
        if claim == "sub" and (space == "default" or space.startswith("runwire:")):
            raise RunwireError("invalid", f"The subject {space!r} gets no space of that name. Name a space.")
        return identity


class Verifier:
    """Takes the tokens of `jwt_secret` or `jwks_url`, or with neither, those that are made from `keys`."""

    def __init__(self, settings: Settings, keys: Keys) -> None:
        self._no_auth, self._own = settings.no_auth, Issuer.of_keys(keys)
        self._issuer = Issuer.of_settings(settings) if settings.has_issuer else self._own
        self._provider = Provider(settings.jwks_url) if settings.jwks_url else None

    def close(self) -> None:
        if self._provider:
            self._provider.close()

    async def identify(self, token: str | None) -> Identity:
        if self._no_auth:
            return Identity()
        if not token:
            raise _missing("default")
        with _as_refusal():
            return self._issuer.verify(token, await self._provider.key_for(token) if self._provider else None)

    async def check_monitor(self, token: str | None) -> None:
        """Tokens that are made from the keys always count here: a provider may issue none that fits."""
        if self._no_auth:
            return
        if not token:
            raise _missing(METRICS_SPACE)
        try:
            with _as_refusal():
                identity = self._own.verify(token)
        except RunwireError:
            identity = await self.identify(token)
        if identity.space != METRICS_SPACE:
            raise RunwireError("forbidden", f"Metrics need a token for the space {METRICS_SPACE!r}.")


def _missing(space: str) -> RunwireError:
    return RunwireError("unauthorized", f"Send a bearer token. `runwire token me --space {space}` makes one.")


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except jwt.ExpiredSignatureError:
        raise expired() from None
    except jwt.InvalidAudienceError:
        raise RunwireError("unauthorized", "The token's audience is not jwt_audience.") from None
    except jwt.InvalidSignatureError:
        raise RunwireError(
            "unauthorized",
            "The token was not signed with this gateway's key. Get a new one. "
            "`runwire token` needs the same `key` or `jwt_secret` as the gateway.",
        ) from None
    except jwt.DecodeError as error:
        raise RunwireError(
            "unauthorized", f"The token is not a well-formed JWT: {str(error)[:200]}"
        ) from None
    except (jwt.PyJWTError, RunwireError, ValueError, RecursionError) as error:
        if isinstance(error, RunwireError) and error.code == "unreachable":
            raise
        raise RunwireError("unauthorized", f"The token is not valid: {str(error)[:200]}") from None
