import pytest

from tests.support.puppet import Puppet


@pytest.fixture
async def puppet(worker, serve):
    puppet = Puppet(worker)
    await serve(worker)
    return puppet


@pytest.fixture
async def run(client):
    return await client.create_run("chat", agents=["helper"])
