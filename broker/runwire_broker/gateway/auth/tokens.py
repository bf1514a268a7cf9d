"""Making and verifying bearer tokens, which are JWTs that say who is calling and for which space."""

import hmac
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import jwt
import msgspec

from runwire import RunwireError
from runwire.config.keys import Keys
from runwire_broker.gateway.auth.provider import ProviderKeys
from runwire_broker.settings import Settings
from runwire_protocol import wire
from runwire_protocol.ids import Id, Label, Space

LASTS_S = 24 * 3600
"""How long a new token lasts by default."""
LEEWAY_S = 60
"""How far an issuer's clock may be ahead of the gateway's."""
LATEST_EXP_S = 10**11
"""The latest `exp` that is accepted: the year 5138. A later one must be in milliseconds by mistake."""
METRICS_SPACE = "runwire:metrics"
"""The space that a token must name to read /metrics."""

_SECRET_ALGORITHMS = ["HS256", "HS384", "HS512"]
_PUBLIC_KEY_ALGORITHMS = [
    "RS256",
    "RS384",
    "RS512",
    "PS256",
    "PS384",
    "PS512",
    "ES256",
    "ES384",
    "ES512",
    "EdDSA",
]
_PER_TOKEN_CLAIMS = ("exp", "iat", "jti", "nbf")
"""The claims that differ between two tokens of the same person."""

ActionName = Literal["read", "create", "send", "answer", "stop", "annotate", "manage", "append", "delete"]
"""The kinds of action. Listing, searching, watching the status feed and changing tabs all count as `read`."""


class _Rights(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A token's `runwire` claim. An unknown field might be meant to narrow the token, so it is refused."""

    can: tuple[ActionName, ...]


class Identity(msgspec.Struct, frozen=True):
    """Who a caller is, as verified: its space, its name, its claims, and when its token expires."""

    space: Space = "default"
    author: Label | None = None
    agents: tuple[Id, ...] | None = None
    """The only agents that the caller may give work to, or None for all."""
    claims: Any = None
    expires_at: float = math.inf
    can: tuple[ActionName, ...] | None = None
    """The only actions that the caller may do, or None for all but `append`."""

    @property
    def has_expired(self) -> bool:
        return time.time() >= self.expires_at

    def check_expiry(self) -> None:
        """Raise `unauthorized` if the caller's token has expired since it was verified."""
        if self.has_expired:
            raise expired_error()


def expired_error() -> RunwireError:
    return RunwireError("unauthorized", "The token has expired. Get a new one.")


@dataclass(frozen=True)
class Issuer:
    """One source of tokens: the secret that signs them, and the audience and issuer that they must name."""

    secret: bytes = field(repr=False)
    """The HMAC secret. It is empty for an identity provider, which signs with key pairs of its own."""
    audience: str = ""
    name: str = ""
    """The `iss` claim that tokens must have, if any."""
    space_claim: str = ""
    """The claim that names a token's space. If empty, that is `space` where there is one, and else `sub`."""

    @classmethod
    def of_keys(cls, keys: Keys) -> "Issuer":
        """Return the default issuer, whose secret is derived from the broker's key pair."""
        return cls(hmac.digest(keys.secret, b"runwire gateway tokens", "sha512"))

    @classmethod
    def of_settings(cls, settings: Settings) -> "Issuer":
        """Return the issuer that `jwt_secret` or `jwks_url` configures.

        With a provider, the space is the subject by default. A provider's own `space` claim may mean
        anything, and its users may be able to set it.
        """
        space_claim = settings.jwt_space_claim or ("sub" if settings.jwks_url else "")
        return cls(settings.jwt_secret.encode(), settings.jwt_audience, settings.jwt_issuer, space_claim)

    def issue(
        self,
        subject: str | None,
        *,
        space: str | None = None,
        agents: Sequence[str] | None = None,
        can: Sequence[str] | None = None,
        seconds: float = LASTS_S,
    ) -> str:
        """Make a token for `subject` that lasts `seconds`. It may name its `space`.

        `agents` and `can` limit it to those agents and actions.
        """
        if self.space_claim == "sub" and space not in (None, subject):
            raise RunwireError("invalid", "jwt_space_claim is `sub`, so a token's space is its subject.")
        claims = {
            self.space_claim or "space": subject if space is None and self.space_claim else space,
            "sub": subject,
            "agents": agents,
            "runwire": None if can is None else {"can": can},
            "exp": math.ceil(time.time() + seconds),
            "aud": self.audience or None,
            "iss": self.name or None,
        }
        given = {name: value for name, value in claims.items() if value is not None}
        self._identity(given)  # refuses a token that the gateway would refuse
        return jwt.encode(given, self.secret, _SECRET_ALGORITHMS[0])

    def verify(self, token: str, public_key: jwt.PyJWK | None = None) -> Identity:
        """Check a token with the secret, or with a provider's `public_key`, and return whose it is."""
        claims = jwt.decode(
            token,
            public_key or self.secret,
            _PUBLIC_KEY_ALGORITHMS if public_key else _SECRET_ALGORITHMS,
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
        """Turn a token's claims into an identity, or raise `invalid`.

        The claims that differ in every token are left out, so that a renewed token gives the same `claims`.
        """
        claim = self.space_claim or ("space" if "space" in claims else "sub")
        if claim not in claims:
            raise RunwireError("invalid", f"It has no `{claim}` claim to name its space.")
        lasting = {name: value for name, value in claims.items() if name not in _PER_TOKEN_CLAIMS}
        space = claims[claim]
        author = claims.get("sub") or None
        can = _actions_in(claims["runwire"]) if "runwire" in claims else None
        identity = wire.checked(Identity(space, author, claims.get("agents"), lasting, claims["exp"], can))
        # `checked` replaces lone surrogates, which would give several different names the same space.
        if identity.space != space:
            raise RunwireError("invalid", "The space is not valid Unicode.")
        if identity.expires_at > LATEST_EXP_S:
            raise RunwireError("invalid", "Its `exp` seems to be in milliseconds. It must be in seconds.")
        # Users often choose their own subjects, which must not give them a reserved space.
        if claim == "sub" and (space == "default" or space.startswith("runwire:")):
            raise RunwireError("invalid", f"The subject {space!r} gets no space of that name. Name a space.")
        return identity


def _actions_in(claim: Any) -> tuple[ActionName, ...]:
    """Return the actions that a token's `runwire` claim names, or raise `invalid`."""
    try:
        return msgspec.convert(claim, _Rights).can
    except msgspec.ValidationError:
        names = ", ".join(get_args(ActionName))
        raise RunwireError(
            "invalid", f"Its `runwire` claim must have only `can`, a list of some of these: {names}."
        ) from None


class TokenVerifier:
    """Verifies the tokens of `jwt_secret` or `jwks_url`, or with neither set, those made from a key pair."""

    def __init__(self, settings: Settings, keys: Keys) -> None:
        self._key_pair_issuer = Issuer.of_keys(keys)
        self._issuer = Issuer.of_settings(settings) if settings.has_issuer else self._key_pair_issuer
        self._provider = ProviderKeys(settings.jwks_url) if settings.jwks_url else None

    def close(self) -> None:
        if self._provider:
            self._provider.close()

    async def verify(self, token: str) -> Identity:
        """Return whose token this is. Raise `unauthorized`, or `unreachable` if the provider is away."""
        with _as_refusal():
            public_key = await self._provider.key_for(token) if self._provider else None
            return self._issuer.verify(token, public_key)

    async def verify_for_metrics(self, token: str) -> Identity:
        """As `verify`, but also accept the key pair's tokens, as a provider may issue none for metrics."""
        try:
            with _as_refusal():
                return self._key_pair_issuer.verify(token)
        except RunwireError:
            return await self.verify(token)


@contextmanager
def _as_refusal() -> Iterator[None]:
    """Turn the errors of verifying a token into `unauthorized`, with words that say what to do."""
    try:
        yield
    except jwt.ExpiredSignatureError:
        raise expired_error() from None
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
