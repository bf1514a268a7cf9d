"""Carries JSON-RPC messages to and from an ACP program, one to a line, over its standard input and output."""

import asyncio
import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from acp import WIRE_VALIDATION_CONTEXT, schema
from pydantic import ValidationError

from runwire.adapters.acp.prompt_relay import SHOWN_UPDATES, PromptRelay
from runwire.adapters.formats.content import Json

_REMARK_UPDATES = ("notice", "compaction_update")
_KEPT_REMARKS = 3
_REMARK_BYTES = 1000


class PipeTransport:
    """The transport through which the `acp` package talks to a program.

    The package's own transport drops a line that it cannot read, which would leave a hole in an answer. This
    one ends the connection instead, and calls `on_end`, as it does when the program's output ends. It gives
    session updates straight to the session's relay in `relays`, and all other messages to the package.
    """

    def __init__(
        self, child: asyncio.subprocess.Process, relays: dict[str, PromptRelay], on_end: Callable[[], object]
    ) -> None:
        assert child.stdin
        assert child.stdout
        self.malformed = False
        """Whether the connection ended because the program sent something that is not ACP."""
        self.remarks: deque[str] = deque(maxlen=_KEPT_REMARKS)
        """The lines since the last request that may explain its failure, newest first. No turn shows them."""
        self._stdin = child.stdin
        self._stdout = child.stdout
        self._relays = relays
        self._on_end = on_end
        self._prompts_without_usage: dict[str, object] = {}
        """The request id of each session's prompt, until an update or the reply gives its token counts."""

    async def send(self, message: Json) -> None:
        """Write a message without waiting for the program to read it, which a dead program never does."""
        if "method" in message and "id" in message:
            self.remarks.clear()
        if message.get("method") == "session/prompt":
            self._prompts_without_usage[message["params"]["sessionId"]] = message["id"]
        self._stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        """Return the program's next message that is not a session update, or None if there will be none."""
        line = b""
        try:
            while (line := await self._stdout.readline()).endswith(b"\n"):
                if not line.lstrip().startswith(b"{"):
                    self._keep_remark(line)  # a banner, or a stray print
                    continue
                message: Json = json.loads(line)
                if "method" not in message:
                    self._check_reply(message, line)
                    self._relay_usage_in_reply(message)
                if message.get("method") != "session/update":
                    return message
                self._relay_update(message["params"], line)
                if relay := self._relays.get(message["params"]["sessionId"]):
                    await relay.wait_for_room(len(line))
        except (ValueError, LookupError, TypeError, RecursionError):
            self.malformed = True
        self._keep_remark(line)
        self._on_end()
        return None

    def _keep_remark(self, line: bytes) -> None:
        if line.strip():
            self.remarks.appendleft(line[:_REMARK_BYTES].decode(errors="replace"))

    def _check_reply(self, reply: Json, line: bytes) -> None:
        """Keep a result as a remark. Raise `ValueError` for an error that would reach no request."""
        error = reply.get("error")
        if "result" in reply or error is None:
            self._keep_remark(line)
        elif not isinstance(error, dict) or (reply.get("id") is None and self._relays):
            raise ValueError("It is not a JSON-RPC error")

    def _relay_update(self, params: Json, line: bytes) -> None:
        """Validate a session update and queue it in the session's relay, if it is one that a turn shows."""
        session_id = params["sessionId"]
        update = params["update"]
        kind = update["sessionUpdate"]
        relay = self._relays.get(session_id)
        if kind in _REMARK_UPDATES:
            self._keep_remark(line)
        elif kind == "token_usage":
            self._relay_usage(session_id, update)
        elif kind == "usage_update" and relay:
            with suppress(ValidationError):
                relay.enqueue(schema.CumulativeUsage.model_validate(update.get("cumulativeUsage")))
        elif kind in SHOWN_UPDATES and relay:
            relay.enqueue(SHOWN_UPDATES[kind].model_validate(update, context=WIRE_VALIDATION_CONTEXT))

    def _relay_usage_in_reply(self, reply: Json) -> None:
        """Pass on the token counts in a prompt's reply, unless an update has reported them already."""
        for session_id, request_id in list(self._prompts_without_usage.items()):
            if request_id == reply.get("id"):
                del self._prompts_without_usage[session_id]
                self._relay_usage(session_id, reply.get("result"))

    def _relay_usage(self, session_id: str, usage: object) -> None:
        """Queue token counts in a session's relay.

        ACP has not settled their format, so counts that do not fit `schema.TokenUsage` are ignored.
        """
        if relay := self._relays.get(session_id):
            with suppress(ValidationError):
                relay.enqueue(schema.TokenUsage.model_validate(usage, context=WIRE_VALIDATION_CONTEXT))
                self._prompts_without_usage.pop(session_id, None)

    async def close(self) -> None:
        self._stdin.close()
