"""The process of the greedy space. Each overload is a method, which ends by itself and checks its replies."""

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
from runwire_cli.stress.child import Child
from runwire_cli.stress.greedy_agents import HANG_S
from runwire_cli.stress.http_client import CUT_OFF, HttpClient, send_in_chunks
from runwire_cli.stress.judge import BOUNDED, NOT_STRANDED, STORED

T = TypeVar("T")

MB = 1_000_000
HOLD_S = 8
"""How long an overload lasts if it has no end of its own. It is longer than any wait that is allowed."""
DEFAULT_SLOTS = 100


class Greedy:
    def __init__(self, child: Child, client: runwire.Client) -> None:
        setup = child.setup
        assert setup.gateway and setup.options
        self.judge, self.client, self.http = child.judge, client, HttpClient(setup.gateway, *setup.spaces)
        self.name, self.workers, self.lease_s = setup.name, setup.options.workers, setup.options.lease_s

    async def overload(self, kind: str) -> None:
        try:
            await getattr(self, kind.replace("-", "_"))()
            await self.client.delete_space()
        except runwire.RunwireError as error:
            self.judge.require(False, BOUNDED, kind, "was refused:", error.code, error)

    # Of workers

    async def block_loop(self) -> None:
        await (await (await self.run("blocking")).send(str(1.5 * self.lease_s))).result()

    async def big_result(self) -> None:
        for _ in range(3):
            await self.call_tools("rows", errors=0)

    async def hang_tools(self) -> None:
        await times(self.workers, lambda _: self.call_tools("hang " * 64, errors=64))
        await asyncio.sleep(HANG_S)

    async def load_histories(self) -> None:
        run = await self.chat_with_files("reading", 100, MB)
        sends = await times(100, lambda _: run.send("Read it all.", silent=True))
        with suppress(TimeoutError):
            async with asyncio.timeout(2 * HOLD_S):
                await asyncio.gather(*(sent.result() for sent in sends))

    async def flood_warms(self) -> None:
        for run in await times(500, lambda _: self.run("warm")):
            await run.warm()
        await asyncio.sleep(HOLD_S / 2)

    async def long_answers(self) -> None:
        for run in await times(DEFAULT_SLOTS * self.workers, lambda _: self.run("long")):
            await run.send("Go on.")
        await asyncio.sleep(HOLD_S)

    # Of what the gateway takes in

    async def big_bodies(self) -> None:
        """A server that refuses a body unread may cut the connection before its reply is read."""
        metadata = b'{"agents":["any"],"metadata":{"rows":[%b0]}}' % (b'{"a":[1]},' * (3 * MB))
        layout = msgspec.json.encode({"tabs": [{"id": f"tab-{number}"} for number in range(1_000_000)]})
        for _ in range(3):
            await self.expect((413, CUT_OFF), "POST", "/v1/runs", metadata)
            await self.expect((413, CUT_OFF), "PUT", "/v1/workspaces/tabs", layout)

    async def many_uploads(self) -> None:
        file = {"media_type": "image/png", "data": b64encode(random.randbytes(20 * MB)).decode()}
        body = msgspec.json.encode({"text": "A photo.", "files": [file]})

        async def upload(_: int) -> int:
            run = await self.run("mute")
            status = await self.expect((200, 429, CUT_OFF), "POST", f"/v1/runs/{run.id}/messages", body)
            self.judge.require(status != 200 or await run.history(), STORED, run.id, "lacks its upload")
            return status

        self.judge.require(200 in await times(25, upload), BOUNDED, "no upload was taken")

    async def stall_requests(self) -> None:
        """It ends when the gateway has dropped them all."""
        head = self.http.head("POST", f"/v1/runs/{(await self.run('mute')).id}/messages", 20 * MB)
        half_a_body, half_a_head = head + b" " * (10 * MB), head[:-10]

        async def stall(number: int) -> None:
            async with self.http.connect() as (reader, writer):
                await send_in_chunks(writer, half_a_body if number < 25 else half_a_head)
                with suppress(OSError):
                    await reader.read()

        await times(200, stall)

    # Of what the gateway gives out

    async def churn_viewers(self) -> None:
        runs = [await self.chat_with_big_snapshot() for _ in range(40)]

        async def look(number: int) -> None:
            async with self.http.open("GET", f"/v1/runs/{runs[number].id}/events") as (status, (events, _)):
                self.judge.require(status == 200, BOUNDED, "a viewer got the status", status)
                async for line in events:
                    if len(line) > 3 * MB:
                        return
                self.judge.require(False, BOUNDED, "a viewer got no snapshot")

        for _ in range(3):
            await times(len(runs), look)
            await asyncio.sleep(11)  # so that the gateway lets go of the runs

    async def reload_snapshots(self) -> None:
        path = f"/v1/runs/{(await self.chat_with_big_snapshot()).id}"
        end = asyncio.get_running_loop().time() + HOLD_S

        async def reload(_: int) -> None:
            while asyncio.get_running_loop().time() < end:
                await self.expect((200,), "GET", path)

        await times(200, reload)

    async def stall_readers(self) -> None:
        await self.hold_streams(await self.chat_with_big_snapshot(), 300)

    async def many_streams(self) -> None:
        await self.hold_streams(await self.run("mute"), 1000)

    async def photo_replies(self) -> None:
        run, agent = await self.chat_with_files("mute", 100, MB), f"{self.name}-mute"
        hi = {"threadId": run.id, "runId": "hi", "messages": [{"id": "hi", "role": "user", "content": "hi"}]}
        for status, reply in await asyncio.gather(
            self.http.request("POST", f"/ag-ui/{agent}", msgspec.json.encode(hi)),
            self.http.request("GET", f"/ai-sdk/{agent}/{run.id}/messages"),
        ):
            small = status == 200 and len(reply) < MB
            self.judge.require(small, BOUNDED, "a chat of photos gave", status, "and", len(reply), "bytes")

    # Of the store

    async def delete_files(self) -> None:
        await (await self.chat_with_files("mute", 90, 10 * MB)).delete()
        await asyncio.sleep(HOLD_S / 2)

    # What they are made of

    async def run(self, agent: str) -> runwire.Run:
        return await self.client.create_run(agents=[f"{self.name}-{agent}"])

    async def chat_with_files(self, agent: str, files: int, size: int) -> runwire.Run:
        """The files differ, since a run stores equal ones once. `agent` has answered none of them."""
        run, noise = await self.run("mute"), random.randbytes(size)
        for number in range(files):
            file = runwire.File("image/png", data=b"%d %b" % (number, noise))
            sent = await run.send("A photo.", files=[file])
        await sent.result()
        await run.set_agents([f"{self.name}-{agent}"])
        return run

    async def chat_with_big_snapshot(self) -> runwire.Run:
        run = await self.run("mute")
        for _ in range(9):
            await run.send("word " * 80_000)
        return run

    async def call_tools(self, tools: str, *, errors: int) -> None:
        answer = await (await (await self.run("calling")).send(tools)).result()
        found = answer[-1].text
        self.judge.require(found == str(errors), NOT_STRANDED, found, "calls failed, and not", errors)

    async def expect(self, statuses: Collection[int], method: str, path: str, body: bytes = b"") -> int:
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


async def times(count: int, action: Callable[[int], Awaitable[T]]) -> list[T]:
    """Do something so many times at once."""
    return await asyncio.gather(*map(action, range(count)))


async def main(child: Child) -> None:
    (space,) = child.setup.spaces
    async with runwire.connect(child.setup.url, space=space, timeout_s=math.inf) as client:
        await child.obey(child.setup.url, overload=Greedy(child, client).overload)


if __name__ == "__main__":
    os.nice(10)  # a real one would have a machine of its own
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4096, most_files), most_files))
    asyncio.run(main(Child()))
