"""Making and verifying bearer tokens, which are JWTs that say who is calling and for which space."""

import hmac
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, get_args

import jwt
import msgspec

from runwire import RunwireError
from runwire.config.keys import Keys
from runwire_broker.gateway.auth.identity import (
    ActionName,
    Identity,
    RunRights,
    checked_identity,
    expired_error,
    has_expired,
)
from runwire_broker.gateway.auth.provider import ProviderKeys
from runwire_broker.settings import Settings
from runwire_protocol.commands import MAX_TREES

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


class _ForSpace(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One form of the claim `runwire`. An unknown field might be meant to narrow it, so it is refused."""

    can: tuple[ActionName, ...]


class _ForRuns(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The other form of the claim `runwire`."""

    runs: RunRights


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
        runs: Sequence[str] = (),
        seconds: float = LASTS_S,
    ) -> str:
        """Make a token for `subject` that lasts `seconds`. It may name its `space`.

        `agents` and `can` limit it to those agents and actions. With `runs` it has only those runs, which
        by default it may only read.
        """
        if self.space_claim == "sub" and space not in (None, subject):
            raise RunwireError("invalid", "jwt_space_claim is `sub`, so a token's space is its subject.")
        rights: Mapping[str, Any] | None = None if can is None else {"can": can}
        if runs:
            rights = {"runs": dict.fromkeys(runs, ["read"] if can is None else can)}
        claims = {
            self.space_claim or "space": subject if space is None and self.space_claim else space,
            "sub": subject,
            "agents": agents,
            "runwire": rights,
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
        if has_expired(identity):  # PyJWT applies the leeway to `exp` too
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
        if isinstance(claims[claim], int):  # `Identity` would take it for the string, which may be another's
            raise RunwireError("invalid", f"Its `{claim}` claim must be a string.")
        unchecked = Identity(
            space=msgspec.UNSET if claim == "sub" else claims[claim],  # type: ignore[arg-type]
            subject=claims.get("sub") or None,
            claims=lasting,
            agents=claims.get("agents"),
            expires_at=claims["exp"],
            **(_rights_in(claims["runwire"]) if "runwire" in claims else {}),
        )
        identity = checked_identity(unchecked)
        if identity.expires_at > LATEST_EXP_S:
            raise RunwireError("invalid", "Its `exp` seems to be in milliseconds. It must be in seconds.")
        return identity


def _rights_in(claim: Any) -> dict[str, Any]:
    """Return the `can` or the `runs` that a token's `runwire` claim has, or raise `invalid`."""
    form = _ForRuns if isinstance(claim, dict) and "runs" in claim else _ForSpace
    try:
        return msgspec.structs.asdict(msgspec.convert(claim, form))
    except msgspec.ValidationError:
        names = ", ".join(get_args(ActionName))
        raise RunwireError(
            "invalid",
            f"Its `runwire` claim must have only `can`, a list of some of these: {names}. "
            f"Or only `runs`, with such a list for each of up to {MAX_TREES:,} ids.",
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
