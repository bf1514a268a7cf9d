"""Starting an ACP program, and the lines that go to and from it."""

import asyncio
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from acp import WIRE_VALIDATION_CONTEXT, schema
from pydantic import ValidationError

from runwire.adapters.acp.relay import UPDATES, Relay
from runwire.adapters.formats.content import Json
from runwire_protocol.limits import MIB

LONGEST_LINE_BYTES = 64 * MIB
LAST_WORDS_S = 0.25
"""To read what a program wrote just before it exited."""

_PASSED_ON = re.compile(
    r"PATH|HOME|LANG|LANGUAGE|LC_\w+|(?i:(https?|all|no)_proxy)"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
)
"""Whoever talks to a program can have it print its environment, and the worker's holds keys."""


class Program(NamedTuple):
    arguments: list[str]
    folder: Path
    variables: frozenset[str]
    """The names of those that it gets beyond the usual ones."""


async def spawn(program: Program) -> asyncio.subprocess.Process:
    program.folder.mkdir(0o700, parents=True, exist_ok=True)
    names = [name for name in os.environ if name in program.variables or _PASSED_ON.fullmatch(name)]
    loop = asyncio.get_running_loop()
    transport, streams = await loop.subprocess_exec(
        lambda: _Streams(LONGEST_LINE_BYTES, loop),
        *program.arguments,
        stderr=None,
        cwd=program.folder,
        env={name: os.environ[name] for name in names},
        start_new_session=True,  # so that whatever it starts can be ended with it
    )
    return asyncio.subprocess.Process(transport, streams, loop)


class _Streams(asyncio.subprocess.SubprocessStreamProtocol):
    """They end with the program, even if something that it started still holds their other ends."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._hang_up = transport.close

    def process_exited(self) -> None:
        super().process_exited()
        asyncio.get_running_loop().call_later(LAST_WORDS_S, self._hang_up)


class Pipes:
    """The package's own transport drops what it cannot read, which would leave a hole in an answer."""

    def __init__(
        self, child: asyncio.subprocess.Process, relays: dict[str, Relay], on_end: Callable[[], object]
    ) -> None:
        assert child.stdin
        assert child.stdout
        self.malformed = False
        self._on_end = on_end
        self._input, self._output, self._relays = child.stdin, child.stdout, relays
        self._uncounted: dict[str, object] = {}
        """By session, the id of a prompt whose tokens no update has told. Its reply may tell them."""

    async def send(self, message: Json) -> None:
        """It does not wait for room in the pipe, which a program that has died would never make."""
        if message.get("method") == "session/prompt":
            self._uncounted[message["params"]["sessionId"]] = message["id"]
        self._input.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        try:
            while (line := await self._output.readline()).endswith(b"\n"):
                if not line.lstrip().startswith(b"{"):
                    continue  # a banner, or a stray print
                message: Json = json.loads(line)
                if "method" not in message:
                    self._count_reply(message)
                if message.get("method") != "session/update":
                    return message
                self._relay(message["params"])
                if relay := self._relays.get(message["params"]["sessionId"]):
                    await relay.wait_for_room(len(line))
        except (ValueError, LookupError, TypeError, RecursionError):
            self.malformed = True
        self._on_end()
        return None

    def _relay(self, params: Json) -> None:
        session, update = params["sessionId"], params["update"]
        if update["sessionUpdate"] == "token_usage":
            self._count(session, update)
        elif (kind := UPDATES.get(update["sessionUpdate"])) and (relay := self._relays.get(session)):
            relay.hear(kind.model_validate(update, context=WIRE_VALIDATION_CONTEXT))

    def _count_reply(self, reply: Json) -> None:
        for session in [session for session, id in self._uncounted.items() if id == reply.get("id")]:
            del self._uncounted[session]
            self._count(session, reply.get("result"))

    def _count(self, session: str, report: object) -> None:
        """ACP has not settled how tokens are told, so a report in another shape fails no turn."""
        if relay := self._relays.get(session):
            with suppress(ValidationError):
                relay.hear(schema.TokenUsage.model_validate(report, context=WIRE_VALIDATION_CONTEXT))
                self._uncounted.pop(session, None)

    async def close(self) -> None:
        self._input.close()
