"""The caller token: a short-lived JWT that tells an agent's server for whom a request is made.

It has a header, a secret and an audience of its own, so a server that gets one can use it nowhere else. All
that it says is in the claim `runwire`, in a form that a gateway refuses whatever its settings are.
"""

import os
import time
import tomllib
from contextlib import suppress
from pathlib import Path

import jwt

from runwire.agents.turn import Turn
from runwire_protocol.errors import RunwireError

HEADER = "Runwire-Caller"
SECRET_VARIABLE = "CALLER_TOKEN_SECRET"
LASTS_S = 300

_SHORTEST_SECRET_CHARS = 32
_FEWEST_DIFFERENT_CHARS = 8
_ADVICE = "Make one with `openssl rand -hex 32`, and give it to the worker and the server."


class CallerTokens:
    """Makes the tokens for the server called `audience`. `api_key` is what that server gets in the clear."""

    def __init__(self, audience: str, api_key: str) -> None:
        if not (isinstance(audience, str) and audience.strip()):
            raise RunwireError("invalid", "The caller token's audience must be a name, such as shop-chat.")
        secret = os.environ.get(SECRET_VARIABLE, "").strip()
        if not secret:
            raise RunwireError("invalid", f"A caller token needs a secret in {SECRET_VARIABLE}. {_ADVICE}")
        if len(secret) < _SHORTEST_SECRET_CHARS or len(set(secret)) < _FEWEST_DIFFERENT_CHARS:
            raise RunwireError("invalid", f"{SECRET_VARIABLE} is easy to guess. {_ADVICE}")
        if secret in (api_key, *_gateway_secrets()):
            raise RunwireError(
                "invalid",
                f"{SECRET_VARIABLE} must differ from jwt_secret and from the server's API key. {_ADVICE}",
            )
        self._audience = audience
        self._secret = os.fsencode(secret)

    def issue(self, turn: Turn) -> str:
        caller = {
            "space": turn.space,
            "run": turn.run_id,
            "run_key": turn.run_info.key,
            "author": turn.author,
            "claims": turn.claims,
        }
        claims = {"aud": self._audience, "exp": int(time.time()) + LASTS_S, "runwire": caller}
        return jwt.encode(claims, self._secret, "HS256")


def _gateway_secrets() -> list[str]:
    """The values of `jwt_secret` that a gateway would find if it had this process's environment."""
    secrets = [os.environ.get("RUNWIRE_JWT_SECRET", "")]
    with suppress(KeyError, OSError, ValueError):
        settings = Path(os.environ["RUNWIRE_CONFIG"]).read_text(encoding="utf-8-sig")
        secrets.append(str(tomllib.loads(settings)["jwt_secret"]))
    return [secret.strip() for secret in secrets]
