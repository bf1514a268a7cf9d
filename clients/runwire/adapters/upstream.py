"""A server that an adapter calls over HTTP: its key, and what a user is told when it fails."""

import os
import re
from typing import Any

from runwire_protocol.errors import RunwireError, TurnFailed
from runwire_protocol.values import as_text

_QUOTED_CHARS = 300
_URL = re.compile(r"https?://(?:[^/\s]*@)?([\w.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(?:/\S*)?")


def quote(said: str) -> str:
    """Another program's words, as the end of a failure's message."""
    return f" It said: {' '.join(said.split())[:_QUOTED_CHARS]}" if said.strip() else ""


class Failures:
    """What a user is told about the server called `name`. Its `key` is never quoted."""

    def __init__(self, name: str, *, key_variable: str, not_found: str, key: str = "") -> None:
        self.name, self.key = name, key
        self._advice = {
            401: f"Set {key_variable} to a valid key where the worker runs.",
            403: f"Check what the key in {key_variable} may use.",
            404: not_found,
            429: "Wait and send again, or check the account's rate limit and quota.",
        }

    def down(self) -> TurnFailed:
        return TurnFailed(f"{self.name} does not answer. Start it, or check the URL.")

    def refused(self, status: int, error: Any) -> TurnFailed:
        advice = self._advice.get(
            status, "Send again later." if status >= 500 else "It refuses this request."
        )
        said = "" if status == 401 else self._quote(error)  # a 401 tends to quote part of the key
        return TurnFailed(f"{self.name} answered {status}. {advice}{said}")

    def malformed(self, expected: str) -> TurnFailed:
        return TurnFailed(f"{self.name} sent what is not {expected}. Check the URL.")

    def failed(self, error: Any) -> TurnFailed:
        return TurnFailed(f"{self.name} failed in mid-answer. Send again.{self._quote(error)}")

    def cut_off(self) -> TurnFailed:
        return TurnFailed(f"{self.name} cut the answer off. Send again, or look at that server's log.")

    def _quote(self, error: Any) -> str:
        said = as_text(error.get("message", error) if isinstance(error, dict) else error or "")
        return quote(said.replace(self.key, "[key]") if self.key else said)


class Upstream(Failures):
    """A server whose URL and key the adapter knows, and checks."""

    def __init__(self, url: str, *, kind: str, example: str, key_variable: str, not_found: str) -> None:
        if not (parts := _URL.fullmatch(url)) or int((parts[2] or ":0")[1:]) > 65535:
            raise RunwireError("invalid", f"{url!r} is not the {kind}'s URL. One looks like {example}.")
        key = os.environ.get(key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise RunwireError("invalid", f"{key_variable} holds a character that no key has. Set it again.")
        name = f"The {kind} at {parts[1]}{parts[2] or ''}"  # the rest of a URL may hold a secret
        super().__init__(name, key_variable=key_variable, not_found=not_found, key=key)
