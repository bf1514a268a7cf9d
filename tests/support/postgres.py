"""A real PostgreSQL for each test process, and clusters on it. Mark their tests `needs("postgres")`."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count

import psycopg
import pytest

from runwire_broker.faults import FaultyBroker
from runwire_broker.store.postgres.local import LocalPostgres
from runwire_protocol.partitions import NOBODY
from tests.support.frames import eventually


@pytest.fixture(scope="session")
def postgres():
    """Shared, so a test that kills a server starts one of its own."""
    with LocalPostgres() as server:
        yield server


@pytest.fixture
def database(postgres):
    """The URL of a database with nothing of runwire's in it."""
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name LIKE 'runwire%'"
        )
        connection.execute("DROP SCHEMA IF EXISTS runwire CASCADE")
    return postgres.url


@asynccontextmanager
async def cluster(database, size=3, **settings):
    """Nodes in this process, once they agree on an even map."""
    async with AsyncExitStack() as stack:
        nodes = [FaultyBroker(store=database, **settings) for _ in range(size)]
        async with asyncio.TaskGroup() as starting:
            for node in nodes:
                starting.create_task(stack.enter_async_context(node))
        await eventually(lambda: is_settled(nodes))
        yield nodes


def map_of(node):
    return node._server._tenure.map


def is_settled(nodes):
    map = map_of(nodes[0])
    shares = [map.owners.count(rank) for rank in range(len(nodes))]
    agreed = all(map_of(node) == map and not node._server.refusal for node in nodes)
    return (
        agreed
        and len(map.nodes) == len(nodes)
        and NOBODY not in map.owners
        and max(shares) - min(shares) <= 1
    )


def space_on(map, url):
    """The name of a space that the node at `url` serves."""
    return next(space for number in count() if map.owner_of(space := f"space-{number}") == url)
