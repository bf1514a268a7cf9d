"""A server that an adapter calls over HTTP: its key, and what a user is told when it fails."""

import os
import re
from typing import Any

from runwire_protocol.content.values import as_text
from runwire_protocol.errors import RunwireError, TurnFailed
from runwire_protocol.limits import MIB
from runwire_protocol.logs import log

MAX_CALLS_CHARS = 64 * MIB
CALL_CHARS = 1024
"""What a call counts as, besides its arguments."""

_LOGGED_CHARS = 1000
_URL = re.compile(r"https?://(?:[^/\s]*@)?([\w.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(?:/\S*)?")


def log_failure(failure: str, address: str, said: str) -> None:
    """Another program's address and its own words are for the operator. A user gets neither."""
    log.warning(
        "upstream_failed", failure=failure, address=address, said=" ".join(said.split())[:_LOGGED_CHARS]
    )


class CallsSize:
    """Counts the tool calls that a server streams. The broker's limits see a call only once it has ended."""

    def __init__(self) -> None:
        self._chars = 0

    def add(self, chars: int) -> None:
        self._chars += chars
        if self._chars > MAX_CALLS_CHARS:
            raise TurnFailed("The model's tool calls went on for too long, and were not run. Send again.")


class Failures:
    """What a user is told about the server called `name`, and what is logged. Its `key` is in neither."""

    def __init__(
        self, name: str, *, key_variable: str, not_found: str, key: str = "", address: str = ""
    ) -> None:
        self.name, self.key, self._address = name, key, address
        self._advice = {
            401: f"Set {key_variable} to a valid key where the worker runs.",
            403: f"Check what the key in {key_variable} may use.",
            404: not_found,
            429: "Wait and send again, or check the account's rate limit and quota.",
        }

    def down(self) -> TurnFailed:
        return self._failure("does not answer. Start it, or check the URL.")

    def refused(self, status: int, error: Any) -> TurnFailed:
        otherwise = (
            "Send again later." if status >= 500 else "It refuses this request. The worker's log says why."
        )
        said = None if status == 401 else error  # a 401 tends to quote part of the key
        return self._failure(f"answered {status}. {self._advice.get(status, otherwise)}", said)

    def malformed(self, expected: str) -> TurnFailed:
        return self._failure(f"sent what is not {expected}. Check the URL.")

    def failed(self, error: Any) -> TurnFailed:
        return self._failure("failed in mid-answer. Send again, or look at the worker's log.", error)

    def cut_off(self) -> TurnFailed:
        return self._failure("cut the answer off. Send again, or look at that server's log.")

    def _failure(self, words: str, error: Any = None) -> TurnFailed:
        said = as_text(error.get("message", error) if isinstance(error, dict) else error or "")
        if self._address:  # else a framework made the request, and its error is logged whole
            log_failure(
                f"{self.name} {words}", self._address, said.replace(self.key, "[key]") if self.key else said
            )
        return TurnFailed(f"{self.name} {words}")


class Upstream(Failures):
    """A server whose URL and key the adapter knows, and checks."""

    def __init__(self, url: str, *, kind: str, example: str, key_variable: str, not_found: str) -> None:
        if not (parts := _URL.fullmatch(url)) or int((parts[2] or ":0")[1:]) > 65535:
            raise RunwireError("invalid", f"{url!r} is not the {kind}'s URL. One looks like {example}.")
        key = os.environ.get(key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise RunwireError("invalid", f"{key_variable} holds a character that no key has. Set it again.")
        address = parts[1] + (parts[2] or "")  # the rest of a URL may hold a secret
        super().__init__(
            f"The {kind}", key_variable=key_variable, not_found=not_found, key=key, address=address
        )
