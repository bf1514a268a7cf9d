"""Where a scenario plays: on one broker with SQLite, or on three nodes with PostgreSQL."""

import resource
import sqlite3
from contextlib import asynccontextmanager, closing, contextmanager
from itertools import count
from zlib import crc32

import psycopg

import runwire
from runwire_broker.settings import Settings
from runwire_cli.harness.faulty_broker import FaultyBroker
from runwire_protocol.nodes.partitions import partition_of
from tests.support.postgres import LONG_LEASE_S, cluster, map_of, process_cluster, settled
from tests.support.processes import BrokerProcess


class Site:
    """Each `broker` or `process` that a test starts finds what the one before it stored."""

    def __init__(self, data, space):
        self._data, self.space = data, space

    @property
    def neighbour(self):
        """Another space, which the same node serves."""
        partitions = Settings().partitions
        names = (f"neighbour-{number}" for number in count())
        return next(n for n in names if partition_of(n, partitions) == partition_of(self.space, partitions))

    def connect(self, broker, **options):
        return runwire.connect(broker.url, space=self.space, **options)


class Alone(Site):
    def __init__(self, data):
        super().__init__(data, "default")

    def broker(self, **settings):
        return FaultyBroker(data=self._data, **settings)

    def process(self, **settings):
        return BrokerProcess(self._data, **settings)

    def owner(self, broker):
        return broker

    def query(self, query):
        with closing(sqlite3.connect(f"file:{self._data / 'runwire.db'}?mode=ro", uri=True)) as database:
            return database.execute(query).fetchall()

    @contextmanager
    def room_for(self, size, broker):
        unlimited = resource.prlimit(broker.pid, resource.RLIMIT_FSIZE)
        used = max(file.stat().st_size for file in self._data.iterdir())
        resource.prlimit(broker.pid, resource.RLIMIT_FSIZE, (used + size, unlimited[1]))
        yield
        resource.prlimit(broker.pid, resource.RLIMIT_FSIZE, unlimited)


class Clustered(Site):
    """Each test has a space of its own, so the tests fall on all partitions and all nodes."""

    def __init__(self, data, database, test):
        super().__init__(data, f"space-{crc32(test.encode())}")
        self._database = database

    @asynccontextmanager
    async def broker(self, **settings):
        async with cluster(self._database, node_lease_s=LONG_LEASE_S, **settings) as nodes:
            yield AsOne(nodes, map_of(nodes[0]), self.space)

    @asynccontextmanager
    async def process(self, **settings):
        async with process_cluster(
            self._database, self._data, node_lease_s=LONG_LEASE_S, **settings
        ) as nodes:
            yield AsOne(nodes, await settled(nodes), self.space)

    def owner(self, broker):
        return broker.owner

    def query(self, query):
        with psycopg.connect(self._database, options="-c search_path=runwire") as connection:
            cursor = connection.execute(query)
            return cursor.description and cursor.fetchall()

    @contextmanager
    def room_for(self, size, broker):
        """The server is shared, so a trigger raises what it raises when a table cannot grow."""
        self.query(f"""
            CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF (SELECT sum(length(value)) FROM runwire.records) > {size} THEN RAISE disk_full; END IF;
                RETURN NULL;
            END $$;
            CREATE TRIGGER fill AFTER INSERT ON records EXECUTE FUNCTION fill()""")
        yield
        self.query("DROP FUNCTION fill CASCADE")


class AsOne:
    """Nodes that pass for one broker. All that a test does to it is done to the owner of the test's space.

    Only `url` is another node's, so that whoever connects there has to follow the map.
    """

    def __init__(self, nodes, map, space):
        vars(self).update(_nodes=nodes, _space=space)
        self._follow(map)

    def __getattr__(self, name):
        return getattr(self.owner, name)

    def __setattr__(self, name, value):
        setattr(self.owner, name, value)

    async def start(self):
        await self.owner.start()
        self._follow(await settled(self._nodes))

    async def restart(self):
        await self.kill()
        await self.start()

    def _follow(self, map):
        other, _, owner = sorted(self._nodes, key=lambda node: node.url == map.owner_of(self._space))
        vars(self).update(owner=owner, url=other.url)
