"""The usual hand-made backend: Redis pub/sub to WebSockets, on the gateway's server and options."""

import asyncio
import sys
from contextlib import suppress

import msgspec
from redis.asyncio import Redis
from redis.asyncio.client import PubSub
from starlette.types import Receive, Scope, Send

from runwire_broker.gateway.hosting import serving
from runwire_cli.service import tune_process

QUEUED_STEPS = 1024


class Relay:
    """The producer publishes JSON, so a step passes through without being parsed."""

    def __init__(self, pubsub: PubSub) -> None:
        self._pubsub = pubsub
        self._queues: dict[str, set[asyncio.Queue[str]]] = {}
        self._subscribed = asyncio.Event()

    async def listen(self) -> None:
        await self._subscribed.wait()
        while True:
            if message := await self._pubsub.get_message(ignore_subscribe_messages=True, timeout=None):
                step = message["data"]
                for queue in self._queues.get(message["channel"], ()):
                    queue.put_nowait(step)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "websocket.accept"})
        topic = msgspec.json.decode((await receive())["text"])["topic"]
        queue: asyncio.Queue[str] = asyncio.Queue(QUEUED_STEPS)
        readers = self._queues.setdefault(topic, set())
        readers.add(queue)
        if len(readers) == 1:
            await self._pubsub.subscribe(topic)
            self._subscribed.set()
        queue.put_nowait('{"type":"watching"}')
        writer = asyncio.create_task(self._write(queue, send))
        await receive()
        writer.cancel()
        readers.remove(queue)
        if not readers:
            await self._pubsub.unsubscribe(topic)

    async def _write(self, queue: asyncio.Queue[str], send: Send) -> None:
        """All that has piled up goes in one frame, as at the gateway."""
        with suppress(OSError):
            while True:
                steps = [await queue.get()]
                while not queue.empty():
                    steps.append(queue.get_nowait())
                await send({"type": "websocket.send", "text": f"[{','.join(steps)}]"})


async def _serve(address: str) -> None:
    relay = Relay(Redis.from_url(address, decode_responses=True, socket_timeout=None).pubsub())
    async with serving(relay, "127.0.0.1:0") as url:
        print(url, flush=True)
        await relay.listen()


if __name__ == "__main__":
    tune_process()
    asyncio.run(_serve(sys.argv[1]))
