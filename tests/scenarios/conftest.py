"""Every scenario runs twice: on one broker with SQLite, and on three nodes with PostgreSQL."""

import pytest

from tests.support.puppet import Puppet
from tests.support.sites import Alone, Clustered


@pytest.fixture(autouse=True, params=["alone", pytest.param("cluster", marks=pytest.mark.needs("postgres"))])
def site(request, tmp_path):
    if request.param == "alone":
        return Alone(tmp_path / "data")
    return Clustered(tmp_path / "data", request.getfixturevalue("database"), request.node.nodeid)


@pytest.fixture
async def broker(site, settings):
    async with site.broker(**settings) as broker:
        yield broker


@pytest.fixture
async def client(site, broker):
    async with site.connect(broker) as client:
        yield client


@pytest.fixture
async def puppet(worker, serve):
    puppet = Puppet(worker)
    await serve(worker)
    return puppet


@pytest.fixture
async def run(client):
    return await client.create_run("chat", agents=["helper"])
