"""The process that keeps a cluster's PostgreSQL, and the relay by which each node reaches it.

The director does not keep them itself, so that they are removed even if it is killed.
"""

import asyncio
import sys
import threading
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial

from runwire_actors.records.store import RECEIPTS
from runwire_broker.store.postgres.sessions import connect
from runwire_cli.harness.local_postgres import LocalPostgres
from runwire_cli.stress.child import Child
from runwire_cli.stress.notes import Stored
from runwire_cli.stress.relay import Relay
from runwire_protocol.errors import RunwireError

_SIZE = "SELECT pg_total_relation_size('runwire.records')"
_LEFT = "SELECT concat_ws(' ', space, owner, key) FROM runwire.records WHERE owner <> %s LIMIT 10"


async def main(child: Child, server: LocalPostgres) -> None:
    busy = threading.Lock()

    def remove() -> None:
        busy.acquire()  # for good, so that nothing starts it again
        server.__exit__()

    async def in_thread(action: Callable[[], None], _: str) -> None:
        def act() -> None:
            with busy:
                action()

        await asyncio.to_thread(act)

    async def on_relay(action: Callable[[Relay], None], node: str) -> None:
        action(relays[int(node)])

    async def report(_: str) -> None:
        async with await connect(server.url) as connection:
            [(size,)] = await (await connection.execute(_SIZE)).fetchall()
            left = await (await connection.execute(_LEFT, [RECEIPTS])).fetchall()
        child.tell(Stored(size, [record for (record,) in left]))

    child.at_end = remove
    async with AsyncExitStack() as stack:
        relays = [await stack.enter_async_context(Relay(0, server.port)) for _ in range(child.setup.nodes)]
        await child.obey(
            ",".join(server.url.replace(f":{server.port}/", f":{relay.port}/") for relay in relays),
            kill=partial(in_thread, server.kill),
            start=partial(in_thread, server.start),
            cut=partial(on_relay, Relay.refuse),
            silence=partial(on_relay, Relay.sleep),
            delay=partial(on_relay, Relay.delay_all),
            deliver=lambda node: relays[int(node)].deliver(),
            mend=partial(on_relay, Relay.wake),
            report=report,
        )


if __name__ == "__main__":
    child = Child()
    try:
        # Each silence leaves the server with a node's connections, which it takes for alive.
        with LocalPostgres(max_connections=500) as server:
            asyncio.run(main(child, server))
    except RunwireError as error:
        sys.exit(error.message)
