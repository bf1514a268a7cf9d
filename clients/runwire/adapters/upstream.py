"""For a server that an adapter calls: checks of its URL and API key, limits, and errors for its failures."""

import os
import re
from typing import Any
from urllib.parse import parse_qsl

from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.fitting.refusals import Cause, RequestRefused, cause_of
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import RunwireError, TurnFailed
from runwire_protocol.limits import MIB
from runwire_protocol.logs import log

MAX_ROUNDS = 100
"""The most requests that one turn makes of a server.

A server that calls tools for ever is never silent, so the broker's watchdog would not end its turn.
"""

MAX_CALLS_CHARS = 64 * MIB
"""The most characters of tool calls that a `CallSizeLimit` lets a server stream."""

_CALL_OVERHEAD_CHARS = 1024
"""How many characters each call counts for toward `MAX_CALLS_CHARS`, besides its arguments."""

_LOGGED_CHARS = 1000
_SHORTEST_SECRET = 8
_TOO_LONG = "The request is too long for the model. Send a shorter message."
_URL = re.compile(
    r"https?://(?:[^/\s]*@)?(?P<host>[\w.-]+|\[[0-9A-Fa-f:.]+\])(?P<port>:[0-9]{1,5})?(?:[/?]\S*)?"
)


def log_failure(failure: str, address: str, said: str) -> None:
    """Log that another program failed, with its address and what it said. A user is shown neither."""
    one_line = " ".join(said.split())[:_LOGGED_CHARS]
    log.warning("upstream_failed", failure=failure, address=address, said=one_line)


class MalformedStream(Exception):
    """Raised when a response breaks its protocol's rules. `said` is what it had in place of `expected`."""

    def __init__(self, expected: str, said: str = "") -> None:
        super().__init__(expected)
        self.expected = expected
        self.said = said


class CallSizeLimit:
    """Adds up the size of the tool calls that a server streams, and fails the turn past `MAX_CALLS_CHARS`.

    The broker's limits cannot do this, because the broker sees a call only once it has been streamed whole.
    """

    def __init__(self) -> None:
        self._chars = 0

    def count_call(self) -> None:
        """Count the start of a call, so that endless calls without arguments reach the limit too."""
        self.count_chars(_CALL_OVERHEAD_CHARS)

    def count_chars(self, chars: int) -> None:
        self._chars += chars
        if self._chars > MAX_CALLS_CHARS:
            raise TurnFailed("The model's tool calls went on for too long, and were not run. Send again.")


class ServerFailures:
    """Makes the errors that tell a user how the server called `name` failed, and what to do about it.

    If the server's `address` is given, each failure is also logged, with what the server said. The `api_key`
    appears in neither the error nor the log.
    """

    def __init__(
        self, name: str, *, api_key_variable: str, not_found_advice: str, api_key: str = "", address: str = ""
    ) -> None:
        self.name = name
        self.api_key = api_key
        self._secrets = [api_key] if api_key else []
        self._address = address
        self._advice_by_status = {
            401: f"Set {api_key_variable} to a valid key where the worker runs.",
            403: f"Check what the key in {api_key_variable} may use.",
            404: not_found_advice,
            429: "Wait and send again, or check the account's rate limit and quota.",
        }

    def unreachable(self) -> TurnFailed:
        """Make the error for a server to which no connection could be made."""
        return self._failure("does not answer. Start it, or check the URL.")

    def refused(self, status: int, body: Any) -> TurnFailed:
        """Make the error for a response whose HTTP status is not a success. It may be a `RequestRefused`."""
        cause = cause_of(status, _words_of(body))
        general_advice = (
            "Send again later." if status >= 500 else "It refuses this request. The worker's log says why."
        )
        advice = _TOO_LONG if cause == "length" else self._advice_by_status.get(status, general_advice)
        said = None if status == 401 else body  # a 401 tends to quote part of the API key
        return self._failure(f"answered {status}. {advice}", said, cause)

    def malformed(self, expected: str, said: Any = None) -> TurnFailed:
        """Make the error for a response that is not in the format that `expected` describes."""
        return self._failure(f"sent what is not {expected}. Check the URL.", said)

    def failed(self, error: Any, *, shown: str = "") -> TurnFailed:
        """Make the error for a server that reported `error` in a response with the status 200.

        `shown` is what the server meant a user to read, if anything.
        """
        advice = f"It says: {shown}" if shown else "Send again, or look at the worker's log."
        return self._failure(f"failed in mid-answer. {advice}", error, cause_of(None, as_text(error)))

    def cut_off(self) -> TurnFailed:
        """Make the error for a stream that ended before the answer was complete."""
        return self._failure("cut the answer off. Send again, or look at that server's log.", cause="unknown")

    def stalled(self, seconds: float) -> TurnFailed:
        """Make the error for a server that kept its connection open, and sent nothing of an answer."""
        return self._failure(
            f"stalled: it sent nothing of an answer for {seconds:g} s. Send again, or look at its log."
        )

    def no_answer(self) -> TurnFailed:
        """Make the error for a response that ended properly, with no text, file or call."""
        return self._failure("gave no answer. Send again.", cause="unknown")

    def check_finish(self, reason: object) -> None:
        """Raise `TurnFailed` if a finish reason says that a filter or a failure ended the response."""
        match shortfall_of(reason):
            case "filtered":
                raise self._failure("filtered the answer out. Reword the message.", reason, "unknown")
            case "broken":
                raise self.failed(f"The finish reason is {reason}.")

    def _failure(self, what_happened: str, error: Any = None, cause: Cause | None = None) -> TurnFailed:
        """Log a failure and make its error, which is a `RequestRefused` if there is a `cause`."""
        failure = f"{self.name} {what_happened}"
        if self._address:  # without one, a framework made the request, and its exception is logged whole
            log_failure(failure, self._address, self._without_secrets(_words_of(error)))
        return RequestRefused(failure, cause) if cause else TurnFailed(failure)

    def _without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return text


def _words_of(error: Any) -> str:
    """An error's text, without the `input` in which a server made with pydantic quotes the request."""
    match error:
        case {"message": message, **rest} if not rest:
            return as_text(message)
        case {"detail": [*problems]}:
            return " ".join(map(_words_of, problems))
        case {"input": _, **rest}:
            return as_text(rest)
    return as_text(error or "")


class UpstreamServer(ServerFailures):
    """A server that an adapter calls itself. This checks its URL, and reads its API key from the environment.

    `kind` is what error messages call the server, such as "model server".
    """

    def __init__(
        self, url: str, *, kind: str, example_url: str, api_key_variable: str, not_found_advice: str
    ) -> None:
        parts = _URL.fullmatch(url)
        if not parts or int((parts["port"] or ":0")[1:]) > 65535:
            raise RunwireError("invalid", f"{url!r} is not the {kind}'s URL. One looks like {example_url}.")
        api_key = os.environ.get(api_key_variable, "").strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise RunwireError(
                "invalid", f"{api_key_variable} holds a character that no key has. Set it again."
            )
        super().__init__(
            f"The {kind}",
            api_key_variable=api_key_variable,
            not_found_advice=not_found_advice,
            api_key=api_key,
            address=parts["host"] + (parts["port"] or ""),  # the rest of a URL may hold a secret
        )
        self._secrets += [
            value for _, value in parse_qsl(url.partition("?")[2]) if len(value) >= _SHORTEST_SECRET
        ]
