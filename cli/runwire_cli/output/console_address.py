"""The way into the console, as the commands that serve it print it."""

import shlex
import sys

from runwire.config.local_key import keys_of
from runwire_broker.gateway.auth.tokens import Issuer


def with_token(http_url: str, key: str = "") -> str:
    """The token is in the fragment, which a browser sends to no server. Print it only on a terminal."""
    return f"{http_url}/#token={Issuer.of_keys(keys_of(key)).issue(None, space='default')}"


def token_command(key: str = "") -> str:
    """It names the program as it was started, since that may not be on the PATH."""
    program = sys.argv[0] if sys.argv[0].endswith("runwire") else "runwire"
    return shlex.join([program, "token", "me", "--space", "default", *(["--key", key] if key else [])])
