"""A child process that speaks ACP, and what a user is told when it fails."""

import asyncio
import os
import signal
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, TypeVar, cast

import acp
from acp import schema

from runwire.adapters.acp.permissions import Grants
from runwire.adapters.acp.pipes import Pipes, Program, spawn
from runwire.adapters.acp.relay import Relay, withdrawn
from runwire.adapters.upstream import log_failure
from runwire_protocol.errors import TurnFailed

START_S = 60.0
"""To answer `initialize` or open a session. A package runner may have to download the agent first."""
CANCEL_S = 5.0
EXIT_S = 2.0

_CAPABILITIES = schema.ClientCapabilities(
    session=schema.ClientSessionCapabilities(token_usage=schema.TokenUsageCapabilities())
)
_AUTH_REQUIRED = -32000
_NOT_ACP = "sent what is not ACP. Send again, or check that the command starts it in ACP mode."

R = TypeVar("R")


class Process:
    """To the `acp` package it is the client. It offers no files and no terminal: the agent has its own."""

    name = "The agent's program"

    def __init__(self, child: asyncio.subprocess.Process, program: Program) -> None:
        self.accepts = schema.PromptCapabilities()
        self.grants: Grants = set()
        self._child, self.program = child, program
        self._closes_sessions = False
        self._relays: dict[str, Relay] = {}
        self._closing: asyncio.Task[None] | None = None
        self._pipes = Pipes(child, self._relays, on_end=self._begin_closing)
        self._agent = acp.connect_to_agent(cast(acp.Client, self), self._pipes)

    @classmethod
    async def start(cls, program: Program) -> "Process":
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
        hello = await self._ask(self._agent.initialize(acp.PROTOCOL_VERSION, _CAPABILITIES), START_S)
        if hello.protocol_version != acp.PROTOCOL_VERSION:
            raise TurnFailed(
                f"{self.name} speaks version {hello.protocol_version} of ACP. "
                f"Use a release of it that speaks version {acp.PROTOCOL_VERSION}."
            )
        if can := hello.agent_capabilities:
            self.accepts = can.prompt_capabilities or self.accepts
            self._closes_sessions = bool(can.session_capabilities and can.session_capabilities.close)

    @property
    def alive(self) -> bool:
        return not self._closing and self._child.returncode is None

    async def new_session(self) -> str:
        return (await self._ask(self._agent.new_session(str(self.program.folder)), START_S)).session_id

    def prompt(self, session: str, prompt: list[Any], relay: Relay) -> asyncio.Task[schema.PromptResponse]:
        """A task of its own, because the reply must be waited for even after the turn is cancelled."""
        self._relays[session] = relay
        reply = asyncio.create_task(self._ask(self._agent.prompt(session, prompt), None))
        reply.add_done_callback(lambda _: self._relays.pop(session, None))
        return reply

    async def end_session(self, session: str, reply: asyncio.Task[Any] | None = None) -> None:
        """Stop what it does in a session that nobody will use again. If it does not stop, it is ended."""
        self._relays.pop(session, None)
        try:
            async with asyncio.timeout(CANCEL_S):
                if reply and not reply.done():
                    await self._agent.cancel(session)
                    await asyncio.wait([reply])
                if self._closes_sessions:
                    with suppress(acp.RequestError, ValueError):
                        await self._agent.close_session(session)
        except (TimeoutError, ConnectionError):
            await self.close()
        if reply:
            await asyncio.gather(reply, return_exceptions=True)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        relay = self._relays.get(session_id)
        return await relay.permit(tool_call, options) if relay else withdrawn()

    async def close(self) -> None:
        await asyncio.shield(self._begin_closing())

    def _begin_closing(self) -> asyncio.Task[None]:
        """Also when it dies between turns: by the next one, its id may be another process group's."""
        self._closing = self._closing or asyncio.create_task(self._end())
        return self._closing

    async def _end(self) -> None:
        try:
            await self._agent.close()
            for last_word in (signal.SIGTERM, signal.SIGKILL):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._child.wait(), EXIT_S / 2)
                self._signal(last_word)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._child.wait(), EXIT_S)
        except asyncio.CancelledError:
            self._signal(signal.SIGKILL)
            raise

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, number)

    async def _ask(self, request: Awaitable[R], seconds: float | None) -> R:
        try:
            async with asyncio.timeout(seconds):
                return await request
        except acp.RequestError as error:
            advice = "Send again, or look at the worker's log."
            if error.code == _AUTH_REQUIRED:
                advice = "Log in with that program, or set its key, where the worker runs."
            path = self.program.arguments[0]  # the rest may hold a secret
            log_failure(f"{self.name} failed.", path, str(error))
            raise TurnFailed(f"{self.name} failed. {advice}") from None
        except TimeoutError:
            trouble = f"did not answer in {seconds:g} s. Check that the command starts it in ACP mode."
        except ValueError:
            trouble = _NOT_ACP
        except ConnectionError:
            await self.close()
            status = self._child.returncode or 0
            how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
            trouble = (
                _NOT_ACP if self._pipes.malformed else f"{how}. Send again, or look at the worker's log."
            )
        await self.close()
        raise TurnFailed(f"{self.name} {trouble}")
