"""The stress program for the greedy space, which overloads the system on the runner's orders."""

import asyncio
import math
import os
import random
import resource
import socket
from base64 import b64encode
from collections.abc import Awaitable, Callable, Collection
from contextlib import AsyncExitStack, suppress
from typing import TypeVar

import msgspec

import runwire
from runwire_cli.stress.control.program_context import ProgramContext
from runwire_cli.stress.http_client import CUT_OFF, HttpClient, send_in_chunks
from runwire_cli.stress.judging.judge import BOUNDED, NOT_STRANDED, STORED
from runwire_cli.stress.programs.greedy_agents import HANG_S

T = TypeVar("T")

MB = 1_000_000
HOLD_S = 8
"""How long an overload lasts if it has no end of its own. That is longer than the quiet space may wait."""
DEFAULT_SLOTS = 100
"""How many turns a worker runs at once by default."""
LONG_RUN_MESSAGES = 10_000


class GreedyUser:
    """Causes the overloads, with a method for each: `block-loop` is `block_loop`, and so on.

    Each of these methods checks the replies that it gets, and ends by itself.
    """

    def __init__(self, context: ProgramContext, client: runwire.Client) -> None:
        setup = context.setup
        assert setup.gateway and setup.options
        self.judge = context.judge
        self.client = client
        self.http = HttpClient(setup.gateway, *setup.spaces)
        self.name = setup.name
        self.workers = setup.options.workers
        self.lease_s = setup.options.lease_s

    async def overload(self, kind: str) -> None:
        """Cause one overload, and then delete all that it made."""
        try:
            await getattr(self, kind.replace("-", "_"))()
            await self.client.delete_space()
        except runwire.RunwireError as error:
            self.judge.require(False, BOUNDED, kind, "was refused:", error.code, error)

    # Overloads of the workers

    async def block_loop(self) -> None:
        """Have an async agent block its worker's event loop for longer than a lease."""
        run = await self.create_run("blocking")
        sent = await run.send(str(1.5 * self.lease_s))
        await sent.result()

    async def big_result(self) -> None:
        """Call a tool that returns 15 MB of small rows, three times."""
        for _ in range(3):
            await self.call_tools("rows", errors=0)

    async def hang_tools(self) -> None:
        """Have 64 blocking tool calls for each worker hang past their timeout."""
        await concurrently(self.workers, lambda _: self.call_tools("hang " * 64, errors=64))
        await asyncio.sleep(HANG_S)

    async def load_histories(self) -> None:
        """Have 100 silent turns each load a history with 100 MB of photos."""
        run = await self.chat_with_files("reading", 100, MB)
        sends = await concurrently(100, lambda _: run.send("Read it all.", silent=True))
        with suppress(TimeoutError):
            async with asyncio.timeout(2 * HOLD_S):
                await asyncio.gather(*(sent.result() for sent in sends))

    async def flood_warms(self) -> None:
        """Warm 500 runs, each of which opens a resource of 10 MB on a worker."""
        for run in await concurrently(500, lambda _: self.create_run("warm")):
            await run.warm()
        await asyncio.sleep(HOLD_S / 2)

    async def long_answers(self) -> None:
        """Start enough long answers to fill every slot of every worker."""
        for run in await concurrently(DEFAULT_SLOTS * self.workers, lambda _: self.create_run("long")):
            await run.send("Go on.")
        await asyncio.sleep(HOLD_S)

    # Overloads of what the gateway takes in

    async def big_bodies(self) -> None:
        """Send request bodies that are far over their limits, and expect them to be refused.

        A server that refuses a body unread may cut the connection before its reply is read, so that is
        accepted too.
        """
        metadata = b'{"agents":["any"],"metadata":{"rows":[%b0]}}' % (b'{"a":[1]},' * (3 * MB))
        layout = msgspec.json.encode({"tabs": [{"id": f"tab-{number}"} for number in range(1_000_000)]})
        for _ in range(3):
            await self.expect((413, CUT_OFF), "POST", "/v1/runs", metadata)
            await self.expect((413, CUT_OFF), "PUT", "/v1/workspaces/tabs", layout)

    async def many_uploads(self) -> None:
        """Upload 25 files of 20 MB at once. Each must be stored or refused, and at least one stored."""
        file = {"media_type": "image/png", "data": b64encode(random.randbytes(20 * MB)).decode()}
        body = msgspec.json.encode({"text": "A photo.", "files": [file]})

        async def upload(_: int) -> int:
            run = await self.create_run("mute")
            status = await self.expect((200, 429, CUT_OFF), "POST", f"/v1/runs/{run.id}/messages", body)
            self.judge.require(status != 200 or await run.history(), STORED, run.id, "lacks its upload")
            return status

        self.judge.require(200 in await concurrently(25, upload), BOUNDED, "no upload was taken")

    async def stall_requests(self) -> None:
        """Stop 200 requests half way, and wait until the gateway has dropped them all."""
        head = self.http.head("POST", f"/v1/runs/{(await self.create_run('mute')).id}/messages", 20 * MB)
        half_a_body = head + b" " * (10 * MB)
        half_a_head = head[:-10]

        async def stall(number: int) -> None:
            async with self.http.connect() as (reader, writer):
                await send_in_chunks(writer, half_a_body if number < 25 else half_a_head)
                with suppress(OSError):
                    await reader.read()

        await concurrently(200, stall)

    # Overloads of what the gateway gives out

    async def churn_viewers(self) -> None:
        """Have viewers of 40 large snapshots come and go, three times over."""
        runs = [await self.chat_with_big_snapshot() for _ in range(40)]

        async def look(number: int) -> None:
            async with self.http.open("GET", f"/v1/runs/{runs[number].id}/events") as (status, (events, _)):
                self.judge.require(status == 200, BOUNDED, "a viewer got the status", status)
                async for line in events:
                    if len(line) > 3 * MB:
                        return
                self.judge.require(False, BOUNDED, "a viewer got no snapshot")

        for _ in range(3):
            await concurrently(len(runs), look)
            await asyncio.sleep(11)  # so that the gateway lets go of the runs

    async def reload_snapshots(self) -> None:
        """Have 200 readers load one large snapshot again and again."""
        path = f"/v1/runs/{(await self.chat_with_big_snapshot()).id}"
        end = asyncio.get_running_loop().time() + HOLD_S

        async def reload(_: int) -> None:
            while asyncio.get_running_loop().time() < end:
                await self.expect((200,), "GET", path)

        await concurrently(200, reload)

    async def stall_readers(self) -> None:
        """Open 300 event streams on a run with a large snapshot, and read none of them."""
        await self.hold_streams(await self.chat_with_big_snapshot(), 300)

    async def many_streams(self) -> None:
        """Open 1,000 event streams, which is about the gateway's soft limit on open files."""
        await self.hold_streams(await self.create_run("mute"), 1000)

    async def photo_replies(self) -> None:
        """Read a chat of 100 photos by the AG-UI and AI SDK routes, whose replies must stay small."""
        run = await self.chat_with_files("mute", 100, MB)
        agent = f"{self.name}-mute"
        hi = {"threadId": run.id, "runId": "hi", "messages": [{"id": "hi", "role": "user", "content": "hi"}]}
        for status, reply in await asyncio.gather(
            self.http.request("POST", f"/ag-ui/{agent}", msgspec.json.encode(hi)),
            self.http.request("GET", f"/ai-sdk/{agent}/{run.id}/messages"),
        ):
            small = status == 200 and len(reply) < MB
            self.judge.require(small, BOUNDED, "a chat of photos gave", status, "and", len(reply), "bytes")

    # Overloads of the store

    async def delete_files(self) -> None:
        """Delete a run that has 900 MB of files."""
        await (await self.chat_with_files("mute", 90, 10 * MB)).delete()
        await asyncio.sleep(HOLD_S / 2)

    async def import_and_fork(self) -> None:
        """Import a long run, and make two forks of it at once. Each must be whole."""
        run = await self.long_run()

        async def fork(_: int) -> None:
            copied = sum([1 async for _ in (await run.fork()).export()])
            self.judge.require(copied == LONG_RUN_MESSAGES, STORED, "a fork has", copied, "messages")

        await concurrently(2, fork)

    async def flood_searches(self) -> None:
        """Have 50 callers keep searching for a word that is in every message of a long, earlier version.

        The index offers each of those messages, and none of them may be found.
        """
        run = await self.long_run()
        await run.send("Start again.", replaces="0")

        async def search(_: int) -> None:
            while True:
                hits = await self.client.search("message")
                self.judge.require(not hits, STORED, "a search found what was cut:", hits)

        with suppress(TimeoutError):
            async with asyncio.timeout(2 * HOLD_S):
                await concurrently(50, search)

    # Steps that the overloads share

    async def create_run(self, agent: str) -> runwire.Run:
        return await self.client.create_run(agents=[f"{self.name}-{agent}"])

    async def chat_with_files(self, agent: str, files: int, size_bytes: int) -> runwire.Run:
        """Make a run of `files` messages, each with a file of `size_bytes`, and then set its agent.

        The files differ, since a run stores equal ones only once. `agent` has answered none of the messages.
        """
        run = await self.create_run("mute")
        noise = random.randbytes(size_bytes)
        for number in range(files):
            file = runwire.File("image/png", data=b"%d %b" % (number, noise))
            sent = await run.send("A photo.", files=[file])
        await sent.result()
        await run.set_agents([f"{self.name}-{agent}"])
        return run

    async def long_run(self) -> runwire.Run:
        """Import a run of `LONG_RUN_MESSAGES`, whose ids are their numbers."""
        run = await self.create_run("mute")
        numbers = range(LONG_RUN_MESSAGES)
        await run.append(runwire.NewMessage("user", f"This is message {n}.", id=n) for n in numbers)
        return run

    async def chat_with_big_snapshot(self) -> runwire.Run:
        """Make a run whose snapshot is about 3.6 MB."""
        run = await self.create_run("mute")
        for _ in range(9):
            await run.send("word " * 80_000)
        return run

    async def call_tools(self, tools: str, *, errors: int) -> None:
        """Have an agent call the space-separated `tools` in one round, and check how many calls fail."""
        run = await self.create_run("calling")
        sent = await run.send(tools)
        answer = await sent.result()
        found = answer[-1].text
        self.judge.require(found == str(errors), NOT_STRANDED, found, "calls failed, and not", errors)

    async def expect(self, statuses: Collection[int], method: str, path: str, body: bytes = b"") -> int:
        """Make an HTTP request, check that its status is one of `statuses`, and return the status."""
        status, reply = await self.http.request(method, path, body)
        self.judge.require(status in statuses, BOUNDED, method, path, "got", status, reply[:200])
        return status

    async def hold_streams(self, run: runwire.Run, streams: int) -> None:
        """Open event streams, and read nothing of them."""
        async with AsyncExitStack() as stack:
            for _ in range(streams):
                _, writer = await stack.enter_async_context(self.http.connect())
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
                writer.transport.pause_reading()  # type: ignore[attr-defined]
                writer.write(self.http.head("GET", f"/v1/runs/{run.id}/events"))
                await asyncio.sleep(0.003)  # to stay within requests_per_s
            await asyncio.sleep(HOLD_S)


async def concurrently(count: int, action: Callable[[int], Awaitable[T]]) -> list[T]:
    """Run `action` on each number below `count`, all at once, and return the results."""
    return await asyncio.gather(*map(action, range(count)))


async def main(context: ProgramContext) -> None:
    (space,) = context.setup.spaces
    async with runwire.connect(context.setup.url, space=space, timeout_s=math.inf) as client:
        await context.serve_orders(context.setup.url, overload=GreedyUser(context, client).overload)


if __name__ == "__main__":
    os.nice(10)  # a real greedy user would have a machine of its own
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4096, most_files), most_files))
    asyncio.run(main(ProgramContext()))
