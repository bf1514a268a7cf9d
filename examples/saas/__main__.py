"""A small product around runwire, in one process. It needs no model.

python examples/saas
"""

import asyncio
import contextlib
import logging
import os
import socket

import billing
import notices
import reports
import uvicorn
from agents import worker
from app import make_app
from database import FOLDER
from hooks import authorize, before_send, identify

import runwire
from runwire_broker import Broker, Gateway


async def main(listener: socket.socket):
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with (
        Broker(
            data=FOLDER / "runwire",
            webhook_url=f"{address}/webhook",
            webhook_secret=notices.SECRET,
            webhook_kinds=["question_opened"],
        ) as broker,
        runwire.connect(broker.url) as client,
        Gateway(broker.url, identify=identify, authorize=authorize, before_send=before_send) as gateway,
        asyncio.TaskGroup() as tasks,  # if billing fails, the app ends, and does not go on for free
    ):
        working = tasks.create_task(worker.serve(broker.url))
        charging = tasks.create_task(billing.bill_for_ever(client))
        scheduler = reports.nightly(client)
        scheduler.start()
        app = make_app(client, gateway)
        config = uvicorn.Config(app, access_log=False, ws_max_size=65536, timeout_graceful_shutdown=2)
        print(f"ready at {address}", flush=True)
        try:
            await uvicorn.Server(config).serve([listener])
        finally:
            scheduler.shutdown()
            working.cancel()
            charging.cancel()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    port = int(os.environ.get("PORT", "8000"))
    with socket.create_server(("127.0.0.1", port)) as listener, contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main(listener))
