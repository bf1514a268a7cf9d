"""A real PostgreSQL for each test process, and clusters on it. Mark their tests `needs("postgres")`."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count
from unittest.mock import patch

import psycopg
import pytest

from runwire_cli.harness.faulty_broker import FaultyBroker
from runwire_cli.harness.local_postgres import LocalPostgres
from runwire_protocol.commands import GetMap
from runwire_protocol.nodes.partitions import NO_OWNER, Map
from tests.support.frames import dealer, eventually
from tests.support.processes import BrokerProcess

LONG_LEASE_S = 600
"""Longer than any test, so that no load on the machine costs a node its lease."""


@pytest.fixture(scope="session")
def postgres():
    """Shared, so a test that kills a server starts one of its own."""
    with LocalPostgres(fsync="off") as server:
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
        with patch("runwire_broker.cluster.leases.MAX_RENEWAL_INTERVAL_S", 0.01):
            await _start(stack, nodes)
            await eventually(lambda: is_settled(nodes))
        yield nodes


@asynccontextmanager
async def process_cluster(database, data, size=3, **settings):
    """Nodes that are processes, without gateways, once they agree on an even map."""
    async with AsyncExitStack() as stack:
        nodes = [BrokerProcess(data, store=database, http="", **settings) for _ in range(size)]
        await _start(stack, nodes)
        await settled(nodes)
        yield nodes


async def _start(stack, nodes):
    async with asyncio.TaskGroup() as starting:
        for node in nodes:
            starting.create_task(stack.enter_async_context(node))


async def settled(nodes):
    """Ask nodes of either kind until they agree on an even map of just themselves, and give that."""
    while True:
        first, *others = [await _ask_for_map(node) for node in nodes]
        if isinstance(first, Map) and _is_even(first, nodes) and all(map == first for map in others):
            return first
        await asyncio.sleep(0.02)


async def _ask_for_map(node):
    with dealer(node.url) as asker:
        return await asker.ask(GetMap())


def _is_even(map, nodes):
    shares = [map.owners.count(rank) for rank in range(len(nodes))]
    return len(map.nodes) == len(nodes) and NO_OWNER not in map.owners and max(shares) - min(shares) <= 1


def map_of(node):
    return node._server._ownership.map


def is_settled(nodes):
    map = map_of(nodes[0])
    return _is_even(map, nodes) and all(map_of(node) == map and not node._server.refusal for node in nodes)


def space_on(map, url):
    """The name of a space that the node at `url` serves."""
    return next(space for number in count() if map.owner_of(space := f"space-{number}") == url)
