"""The web console's address and token, as `runwire serve` and `runwire demo` print them."""

import shlex
import sys

from runwire.config.local_key import keys_of
from runwire_broker.gateway.auth.tokens import Issuer


def with_token(http_url: str, key: str = "") -> str:
    """Return the console's address, with a token that gives access to the default space.

    The token is in the URL's fragment, which a browser sends to no server. Callers must print the address
    only on a terminal, so that the token stays out of logs.
    """
    return f"{http_url}/#token={Issuer.of_keys(keys_of(key)).issue(None, space='default')}"


def token_command(key: str = "") -> str:
    """Return the shell command that prints a token for the console.

    The command names the program as it was started, since `runwire` may not be on the PATH.
    """
    program = sys.argv[0] if sys.argv[0].endswith("runwire") else "runwire"
    return shlex.join([program, "token", "me", "--space", "default", *(["--key", key] if key else [])])
