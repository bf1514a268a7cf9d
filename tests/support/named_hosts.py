"""Hold a conversation with a broker by name: `python -m tests.support.named_hosts FOLDER LISTEN NAME...`."""

import asyncio
import sys
from http.client import HTTPConnection
from pathlib import Path

import runwire
from runwire.config.addresses import Address
from runwire_broker import Broker
from runwire_broker.testing import serving
from tests.support.keys import Keyring

worker = runwire.Worker()


@worker.agent()
async def helper(turn):
    yield "Hello"


async def converse(url):
    async with runwire.connect(url) as client, serving(worker, url):
        run = await client.create_run(agents=["helper"])
        async with run.watch() as view:
            await run.send("Hi")
            await view.until(lambda state: [message.text for message in state.messages] == ["Hi", "Hello"])
            return "broadcast" if view.stats.gaps == 0 else "fetched"


async def main(folder, host, *names):
    keys = Keyring(Path(folder))
    settings = {
        "listen": f"tcp://{host}:0",
        "http": f"{host}:0",
        "jwt_secret": "s" * 32,
        "allowed_origins": f"http://{host}",
        **keys.settings(),
    }
    async with Broker(data=f"{folder}/data", **settings) as broker:
        for name in names:
            print(name, await converse(keys.url(Address.parse(broker.url)._replace(host=name))))
        web = HTTPConnection(broker.http_url.removeprefix("http://"))
        web.request("GET", "/healthz")
        print("http", (await asyncio.to_thread(web.getresponse)).status)


asyncio.run(main(*sys.argv[1:]))
