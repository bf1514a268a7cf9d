from pathlib import Path

import pytest

from runwire_broker.testing import serving
from tests.support.flooder import REQUESTS
from tests.support.processes import Process


def peak_mib(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


@pytest.mark.parametrize("kind", REQUESTS)
async def test_a_client_that_floods_leaves_the_others_served_and_the_broker_small(site, worker, kind):
    @worker.agent
    async def echo(turn):
        yield turn.text

    async with (
        site.process() as broker,
        serving(worker, broker.url),
        site.connect(broker) as client,
    ):
        large = await client.space(site.neighbour).create_run("large", agents=["nobody"])
        await large.send("x" * 400_000, id="first")
        run, before = await client.create_run(agents=["echo"]), peak_mib(broker)
        async with Process("-m", "tests.support.flooder", site.owner(broker).url, kind, site.neighbour):
            for number in range(12):
                await (await run.send(str(number))).result()
            assert peak_mib(broker) - before < 150
        await broker.restart()
        assert [message.text for message in await run.history()] == [str(n // 2) for n in range(24)]
