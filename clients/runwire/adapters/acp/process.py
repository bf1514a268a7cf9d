"""Talks to a running ACP program: opens its sessions, prompts it, ends it, and explains its failures."""

import asyncio
import os
import signal
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, TypeVar, cast

import acp
from acp import schema

from runwire import tracing
from runwire.adapters.acp.permissions import Grants, PermissionOptions, permission_response
from runwire.adapters.acp.pipes import PipeTransport
from runwire.adapters.acp.program import AcpProgram, spawn
from runwire.adapters.acp.prompt_relay import PromptRelay
from runwire.adapters.fitting.refusals import RequestRefused, cause_of
from runwire.adapters.upstream import log_failure
from runwire_protocol.content.values import as_text
from runwire_protocol.errors import TurnFailed

START_S = 60.0
"""How long a program has to answer `initialize` or open a session. It may have to be downloaded first."""

CANCEL_S = 5.0
"""How long a program has to cancel a prompt and close its session, before its process is ended."""

EXIT_S = 2.0
"""How long a program has to exit before it gets SIGKILL. It gets SIGTERM after half of that time."""

_CAPABILITIES = schema.ClientCapabilities(
    session=schema.ClientSessionCapabilities(token_usage=schema.TokenUsageCapabilities())
)
_STATUS_BY_CODE = {-32600: 400, -32602: 400, -32000: 401, -32003: 429, -32004: 503, -32800: 499}
"""The HTTP status that means the same as each of ACP's error codes that says what went wrong."""
_SHORTEST_SECRET_CHARS = 8
_NOT_ACP = "sent what is not ACP. Send again, or check that the command starts it in ACP mode."

R = TypeVar("R")


class AcpProcess:
    """A running ACP program, and the client's side of the connection to it.

    The `acp` package passes the program's requests to this object. It offers the program no access to files
    and no terminal, because the program has its own.
    """

    name = "The agent's program"
    """What error messages call the program."""

    def __init__(self, child: asyncio.subprocess.Process, program: AcpProgram) -> None:
        self.program = program
        self.prompt_capabilities = schema.PromptCapabilities()
        """Which kinds of content, such as images, the program accepts in a prompt."""
        self.grants: Grants = set()
        self._child = child
        self._can_close_sessions = False
        self._relays: dict[str, PromptRelay] = {}
        """The relay of each prompt that is being answered, by its session's id."""
        self._closing: asyncio.Task[None] | None = None
        self._transport = PipeTransport(child, self._relays, on_end=self._begin_closing)
        with tracing.activated(None):  # the connection's tasks serve later turns too
            self._agent = acp.connect_to_agent(cast(acp.Client, self), self._transport)

    @classmethod
    async def start(cls, program: AcpProgram) -> "AcpProcess":
        """Start the program and complete ACP's handshake. Raises `TurnFailed` if either fails."""
        try:
            child = await spawn(program)
        except OSError as error:
            raise TurnFailed(f"{cls.name} could not start: {error.strerror}. Check the command.") from None
        process = cls(child, program)
        try:
            await process._initialize()
        except BaseException:
            await process.close()
            raise
        return process

    async def _initialize(self) -> None:
        reply = await self._await_reply(self._agent.initialize(acp.PROTOCOL_VERSION, _CAPABILITIES), START_S)
        if reply.protocol_version != acp.PROTOCOL_VERSION:
            raise TurnFailed(
                f"{self.name} speaks version {reply.protocol_version} of ACP. "
                f"Use a release of it that speaks version {acp.PROTOCOL_VERSION}."
            )
        if capabilities := reply.agent_capabilities:
            self.prompt_capabilities = capabilities.prompt_capabilities or self.prompt_capabilities
            sessions = capabilities.session_capabilities
            self._can_close_sessions = bool(sessions and sessions.close)

    @property
    def alive(self) -> bool:
        """Whether the program is running and is not being ended."""
        return not self._closing and self._child.returncode is None

    async def new_session(self) -> str:
        """Open an ACP session in the program's folder, and return its id."""
        reply = await self._await_reply(self._agent.new_session(str(self.program.folder)), START_S)
        return reply.session_id

    def prompt(
        self, session_id: str, prompt: list[Any], relay: PromptRelay
    ) -> asyncio.Task[schema.PromptResponse]:
        """Send a prompt, and pass the session's updates to `relay` until the program replies.

        The reply is a task of its own, because it must be waited for even after the turn is cancelled.
        """
        self._relays[session_id] = relay
        reply = asyncio.create_task(
            self._await_reply(self._agent.prompt(session_id, prompt), None, is_prompt=True)
        )
        reply.add_done_callback(lambda _: self._relays.pop(session_id, None))
        return reply

    async def end_session(self, session_id: str, reply: asyncio.Task[Any] | None = None) -> None:
        """Close a session that no turn will use again, first cancelling the prompt that `reply` waits for.

        If the program does not do so within `CANCEL_S`, its process is ended.
        """
        try:
            async with asyncio.timeout(CANCEL_S):
                if reply and not reply.done():
                    await self._agent.cancel(session_id)
                    await asyncio.wait([reply])
                if self._can_close_sessions:
                    with suppress(acp.RequestError, ValueError):
                        await self._agent.close_session(session_id)
        except (TimeoutError, ConnectionError):
            await self.close()
        if reply:
            await asyncio.gather(reply, return_exceptions=True)

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: PermissionOptions, **_: Any
    ) -> schema.RequestPermissionResponse:
        """Answer the program's request for permission to run a tool. The `acp` package calls this."""
        relay = self._relays.get(session_id)
        return permission_response(await relay.ask_permission(tool_call, options) if relay else None)

    async def close(self) -> None:
        """End the program and everything that it started. That goes on even if the caller is cancelled."""
        await asyncio.shield(self._begin_closing())

    def _begin_closing(self) -> asyncio.Task[None]:
        """Start the task that ends the program's process group, unless it has been started already.

        This is also done at once if the program dies between turns: by the next turn, its process id may
        belong to another process group.
        """
        self._closing = self._closing or asyncio.create_task(self._end_process_group())
        return self._closing

    async def _end_process_group(self) -> None:
        """Close the program's input, and then send its process group SIGTERM and SIGKILL."""
        try:
            await self._agent.close()
            for signal_number in (signal.SIGTERM, signal.SIGKILL):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._child.wait(), EXIT_S / 2)
                self._signal_group(signal_number)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._child.wait(), EXIT_S)
        except asyncio.CancelledError:
            self._signal_group(signal.SIGKILL)
            raise

    def _signal_group(self, signal_number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal_number)

    async def _await_reply(
        self, request: Awaitable[R], timeout_s: float | None, *, is_prompt: bool = False
    ) -> R:
        """Wait for the program's reply to a request, and raise any failure as a `TurnFailed` with advice.

        An error reply leaves the program running. Any other failure ends it.
        """
        try:
            async with asyncio.timeout(timeout_s):
                return await request
        except acp.RequestError as error:
            status = _STATUS_BY_CODE.get(error.code)
            advice = "Send again, or look at the worker's log."
            if status == 401:
                advice = "Log in with that program, or set its key, where the worker runs."
            what, said = f"failed. {advice}", f"{error} {as_text(error.data or '')}"
            raise self.refusal(what, said, status) if is_prompt else self.failure(what, said) from None
        except TimeoutError:
            what = f"did not answer in {timeout_s:g} s. Check that the command starts it in ACP mode."
        except ValueError:
            what = _NOT_ACP
        except ConnectionError:
            await self.close()
            what = _NOT_ACP if self._transport.malformed else self._describe_exit()
        await self.close()
        raise self.refusal(what) if is_prompt else self.failure(what)

    def failure(self, what_happened: str, said: str = "") -> TurnFailed:
        """Make the error that a user is shown, and log what the program `said` or remarked, without keys."""
        said = self._with_remarks(said)
        for name in self.program.extra_variables:
            if len(os.environ.get(name, "")) >= _SHORTEST_SECRET_CHARS:
                said = said.replace(os.environ[name], f"[{name}]")
        message = f"{self.name} {what_happened}"
        log_failure(message, self.program.arguments[0], said)  # the other arguments may hold a secret
        return TurnFailed(message)

    def refusal(self, what_happened: str, said: str = "", status: int | None = None) -> TurnFailed:
        """As `failure`, for a prompt. The error is a `RequestRefused` if a smaller prompt may be answered."""
        failure = self.failure(what_happened, said)
        cause = cause_of(status, self._with_remarks(said))
        return RequestRefused(failure.message, cause) if cause else failure

    def _with_remarks(self, said: str) -> str:
        return " ".join([said, *self._transport.remarks])

    def _describe_exit(self) -> str:
        status = self._child.returncode or 0
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"{how}. Send again, or look at the worker's log."
