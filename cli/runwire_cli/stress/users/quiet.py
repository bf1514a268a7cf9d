"""The user of the quiet space: a modest user of the gateway, whom nobody else's load may harm.

In each conversation the user sends, sees the first delta, approves a tool call and reads the answer.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import msgspec

from runwire import RunState
from runwire_cli.stress.control.messages import GatewayAccess
from runwire_cli.stress.http_client import CUT_OFF, HttpClient
from runwire_cli.stress.judging.judge import BOUNDED, Evidence
from runwire_cli.stress.judging.measurements import QuietWait, bucket
from runwire_cli.stress.state import QUIET_CONVERSATIONS_JUDGED, TICK_S, StressState
from runwire_protocol.ids import new_id

START_INTERVAL_S = 0.5
MAX_CONVERSATIONS = 8
"""How many conversations may be in progress at once.

A new one does not wait for the last, so that one which is held up hides no later harm.
"""
NEEDED_ACTIONS = ("create", "read", "send", "answer", "delete")
"""Every other conversation has a token for only these actions, on only its own run."""


async def run_quiet_user(stress: StressState, gateway: GatewayAccess) -> None:
    """Start a conversation in the quiet space at a steady rate, until the stress run winds down."""
    room = asyncio.Semaphore(MAX_CONVERSATIONS)
    async with asyncio.TaskGroup() as conversations:
        for number in count():
            await room.acquire()
            conversation = conversations.create_task(QuietConversation(stress, gateway, number).hold())
            conversation.add_done_callback(lambda _: room.release())
            await asyncio.sleep(START_INTERVAL_S)
            if stress.winding_down:
                return


class QuietConversation:
    """One conversation of the quiet space, held over HTTP, in which every wait is timed and judged."""

    def __init__(self, stress: StressState, gateway: GatewayAccess, number: int) -> None:
        self.stress = stress
        self.judge = stress.judge
        self.id = f"quiet-{number}"
        rights = {"runs": {self.id: NEEDED_ACTIONS}} if number % 2 else None
        self.http = HttpClient(gateway, stress.quiet_space, rights)
        self.path = f"/v1/runs/{self.id}"
        self.began_s = stress.elapsed_s

    @property
    def excused(self) -> bool:
        """Whether an outage has overlapped this conversation, which excuses its failures and its waits."""
        return self.stress.timeline.has_outage(self.began_s, self.stress.elapsed_s)

    @property
    def faults(self) -> str:
        """The names of the faults that have overlapped this conversation, for a report."""
        return self.stress.timeline.faults(self.began_s, self.stress.elapsed_s)

    async def hold(self) -> None:
        """Create the run, chat in it, check how its turn ended, and delete it."""
        stress = self.stress
        evidence = stress.evidence[self.id] = Evidence(self.id)
        with self.timed("create"):
            await self.request("POST", "/v1/runs", id=self.id, agents=[f"{stress.name}-quiet"])
        state = await self.chat()
        stress.note_turns(stress.quiet_space, state)
        self.judge.check_quiet_turn(evidence, state, self.faults, excused=self.excused)
        with self.timed("delete"):
            await self.request("DELETE", self.path)
        del stress.evidence[self.id]
        stress.counts["quiet conversations in an outage" if self.excused else QUIET_CONVERSATIONS_JUDGED] += 1

    async def chat(self) -> RunState:
        """Send a message, approve the agent's tool call, and return the run's state once it is idle."""
        with self.timed("send to first delta", needs_worker=True):
            with self.timed("send"):
                await self.request("POST", f"{self.path}/messages", text="Hello")
            await self.until(lambda state: len(state.messages) > 1)
        with self.timed("first delta to question", needs_worker=True):
            state = await self.until(lambda state: state.questions)
        for question in state.questions:
            with self.timed("approve"):
                await self.request("POST", f"{self.path}/questions/{question.id}", value=True)
        with self.timed("approval to end", needs_worker=True):
            return await self.until(lambda _: False)

    @contextmanager
    def timed(self, what: str, *, needs_worker: bool = False) -> Iterator[None]:
        """Time the block as a wait for `what`, and judge its length, unless an outage excuses it.

        A wait that `needs_worker` is also excused if its turn may be on a blocked worker.
        """
        stress = self.stress
        began_s = stress.elapsed_s
        with stress.expecting(BOUNDED, f"{what} in {self.id}"):
            yield
        ended_s = stress.elapsed_s
        if self.excused or (needs_worker and stress.timeline.may_be_blocked(self.began_s, ended_s)):
            return
        wait = QuietWait(ended_s - began_s, what, stress.timeline.faults(began_s, ended_s))
        stress.quiet_latencies_ms[what][bucket(wait.seconds * 1000)] += 1
        stress.quiet_worst[wait.faults] = max(wait, stress.quiet_worst.get(wait.faults, wait))
        self.judge.check_quiet_wait(wait, stress.options.max_wait_s)

    async def request(self, method: str, path: str, **fields: Any) -> bytes:
        """Make a request with `fields` as its JSON body until it succeeds, and return the reply.

        Every try has the same idempotency key, so that the request takes effect exactly once.
        """
        body = msgspec.json.encode(fields) if fields else b""
        idempotency_key = new_id()
        while True:
            status, reply = await self.http.request(method, path, body, idempotency_key)
            self.judge.check_quiet_request(
                f"{method} {path}", status, reply, self.faults, excused=self.excused
            )
            closed_question = "/questions/" in path and status in (404, 409)  # its turn failed meanwhile
            if closed_question or status == 204 or (status == 200 and reply):
                return reply
            await asyncio.sleep(TICK_S)

    async def until(self, holds: Callable[[RunState], object]) -> RunState:
        """Return the run's first state for which `holds` is true, or that is idle.

        A state is read only when the event stream brings a step, so a stalled stream shows as a long wait.
        """
        path = f"{self.path}/events"
        while True:
            status = CUT_OFF
            with suppress(OSError, EOFError):
                async with self.http.open("GET", path) as (status, (events, _)):
                    async for line in events:
                        if line.startswith(b"id:"):
                            state = msgspec.json.decode(await self.request("GET", self.path), type=RunState)
                            if holds(state) or state.activity == "idle":
                                return state
            self.judge.require(self.excused, BOUNDED, path, "ended with", status, "during", self.faults)
            await asyncio.sleep(TICK_S)
