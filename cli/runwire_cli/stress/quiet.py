"""The quiet space: a modest user of the gateway, whom nobody else's load may harm.

In each conversation the user sends, sees the first delta, approves a tool call and reads the answer.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import msgspec

from runwire import RunState
from runwire_cli.stress import judge as j
from runwire_cli.stress.figures import Wait, bucket
from runwire_cli.stress.http_client import CUT_OFF, HttpClient
from runwire_cli.stress.stage import TICK_S, Stage
from runwire_protocol.ids import new_id

EVERY_S = 0.5
AT_ONCE = 8
"""A conversation does not wait for the last one, so that one that is held up hides no later harm."""


async def converse_quietly(stage: Stage, http: HttpClient) -> None:
    room = asyncio.Semaphore(AT_ONCE)
    async with asyncio.TaskGroup() as conversations:
        for number in count():
            await room.acquire()
            conversation = conversations.create_task(QuietConversation(stage, http, number).hold())
            conversation.add_done_callback(lambda _: room.release())
            await asyncio.sleep(EVERY_S)
            if stage.winding_down:
                return


class QuietConversation:
    def __init__(self, stage: Stage, http: HttpClient, number: int) -> None:
        self.stage, self.judge, self.http = stage, stage.judge, http
        self.id, self.path = f"quiet-{number}", f"/v1/runs/quiet-{number}"
        self.began = stage.elapsed

    @property
    def excused(self) -> bool:
        return self.stage.timeline.has_outage(self.began, self.stage.elapsed)

    @property
    def faults(self) -> str:
        return self.stage.timeline.faults(self.began, self.stage.elapsed)

    async def hold(self) -> None:
        stage = self.stage
        evidence = stage.conversations[self.id] = j.Evidence(self.id)
        with self.timed("create"):
            await self.request("POST", "/v1/runs", id=self.id, agents=[f"{stage.name}-quiet"])
        state = await self.chat()
        self.judge.answered(evidence, state, self.faults, excused=self.excused)
        with self.timed("delete"):
            await self.request("DELETE", self.path)
        del stage.conversations[self.id]
        stage.counts[f"quiet conversations {'in an outage' if self.excused else 'judged'}"] += 1

    async def chat(self) -> RunState:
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
        stage, began = self.stage, self.stage.elapsed
        with stage.expecting(j.BOUNDED, f"{what} in {self.id}"):
            yield
        ended = stage.elapsed
        if self.excused or (needs_worker and stage.timeline.may_be_blocked(self.began, ended)):
            return
        wait = Wait(ended - began, what, stage.timeline.faults(began, ended))
        stage.quiet_latencies_ms[what][bucket(wait.seconds * 1000)] += 1
        stage.quiet_worst[wait.faults] = max(wait, stage.quiet_worst.get(wait.faults, wait))
        self.judge.waited(wait, stage.options.max_wait_s)

    async def request(self, method: str, path: str, **fields: Any) -> bytes:
        """One that may not have arrived is sent again under its key, so that it happens exactly once."""
        body, key = msgspec.json.encode(fields) if fields else b"", new_id()
        while True:
            status, reply = await self.http.request(method, path, body, key)
            self.judge.accepted(f"{method} {path}", status, reply, self.faults, excused=self.excused)
            closed_question = "/questions/" in path and status in (404, 409)  # its turn failed meanwhile
            if closed_question or status == 204 or (status == 200 and reply):
                return reply
            await asyncio.sleep(TICK_S)

    async def until(self, holds: Callable[[RunState], object]) -> RunState:
        """The first state that `holds`, or is idle. A state is read only when the stream brings a step."""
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
            self.judge.require(self.excused, j.BOUNDED, path, "ended with", status, "during", self.faults)
            await asyncio.sleep(TICK_S)
