"""Reading /readyz and /metrics, and taking a node's database away."""

import asyncio
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from runwire_broker.gateway.auth.tokens import METRICS_SPACE
from runwire_cli.harness.ports import reserve_port
from runwire_cli.harness.relay import TcpRelay
from tests.support.gateway import bearer, local_token


async def scrape(web, http, token=None):
    """Each sample by its name, with its label's value after a colon."""
    response = (
        await web.get(f"{http}/metrics", headers=bearer(token or local_token(METRICS_SPACE)))
    ).raise_for_status()
    return {
        ":".join([sample.name.removeprefix("runwire_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }


async def readiness(web, http):
    response = await web.get(f"{http}/readyz")
    assert response.status_code in (200, 503)
    return "ready" if response.is_success else response.json()["error"]["code"]


async def becomes(web, http, wanted):
    while await readiness(web, http) != wanted:
        await asyncio.sleep(0.02)


@asynccontextmanager
async def relayed(database):
    """A relay to the database, and the URL that goes through it."""
    target = urlsplit(database).port
    with reserve_port() as reserved:
        port = reserved.getsockname()[1]
        async with TcpRelay(port, target) as relay:
            yield relay, database.replace(f":{target}/", f":{port}/") + "?connect_timeout=2"
