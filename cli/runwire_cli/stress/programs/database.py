"""The stress program that runs a cluster's PostgreSQL, and for each node a relay through which to reach it.

The runner does not run PostgreSQL itself, so that the server and its folder are removed even if the runner is
killed.
"""

import asyncio
import sys
import threading
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial

from runwire_actors.records.keys import CHANGES, CONSUMERS, CURSORS, RECEIPTS
from runwire_broker.store.postgres.sessions import connect
from runwire_cli.harness.local_postgres import LocalPostgres
from runwire_cli.harness.relay import TcpRelay
from runwire_cli.stress.control.messages import StoreInspected
from runwire_cli.stress.control.program_context import ProgramContext
from runwire_protocol.errors import RunwireError

_LASTING_OWNERS = [RECEIPTS, CHANGES, CURSORS, CONSUMERS]
_SIZE_QUERY = "SELECT pg_total_relation_size('runwire.records')"
_LEFTOVERS_QUERY = """
SELECT concat_ws(' ', space, owner, key) FROM runwire.records WHERE owner <> ALL(%s)
UNION ALL SELECT 'row ' || number || ' of the append log' FROM runwire.append_log LIMIT 10"""


async def main(context: ProgramContext, server: LocalPostgres) -> None:
    """Serve the runner's orders to break and repair the database.

    The `url` of its `ProgramReady` is a list with commas: for each node, the database's URL through a relay.
    """
    busy = threading.Lock()

    def remove() -> None:
        busy.acquire()  # never released, so that nothing starts the server again
        server.__exit__()

    async def in_thread(action: Callable[[], None], _: str) -> None:
        def act() -> None:
            with busy:
                action()

        await asyncio.to_thread(act)

    async def on_relay(action: Callable[[TcpRelay], None], node: str) -> None:
        action(relays[int(node)])

    async def report(_: str) -> None:
        async with await connect(server.url) as connection:
            [(size,)] = await (await connection.execute(_SIZE_QUERY)).fetchall()
            leftovers = await (await connection.execute(_LEFTOVERS_QUERY, [_LASTING_OWNERS])).fetchall()
        context.send(StoreInspected(size, [record for (record,) in leftovers]))

    context.at_end = remove
    async with AsyncExitStack() as stack:
        relays = [
            await stack.enter_async_context(TcpRelay(0, server.port)) for _ in range(context.setup.nodes)
        ]
        await context.serve_orders(
            ",".join(server.url.replace(f":{server.port}/", f":{relay.port}/") for relay in relays),
            kill=partial(in_thread, server.kill),
            start=partial(in_thread, server.start),
            cut=partial(on_relay, TcpRelay.refuse),
            silence=partial(on_relay, TcpRelay.sleep),
            delay=partial(on_relay, TcpRelay.delay_all),
            deliver=lambda node: relays[int(node)].deliver(),
            reconnect=partial(on_relay, TcpRelay.wake),
            report=report,
        )


if __name__ == "__main__":
    context = ProgramContext()
    try:
        # Each `silence-node` leaves dead connections that the server keeps open, so its limit must be high.
        with LocalPostgres(max_connections=500) as server:
            asyncio.run(main(context, server))
    except RunwireError as error:
        sys.exit(error.message)
