"""A data folder or a database, as the tests of both stores see it."""

import asyncio
import os
import sqlite3
import sys
from contextlib import asynccontextmanager, closing
from subprocess import STDOUT

import psycopg

from runwire_actors.records.keys import UNINDEXED
from runwire_broker import Broker
from runwire_broker.cluster.leases import Node
from runwire_broker.settings import load
from runwire_broker.store import sqlite, sqlite_schema
from runwire_broker.store.backups import back_up, restore_from
from runwire_broker.store.postgres import schema
from tests.support.frames import eventually
from tests.support.processes import run_to_end


class Place:
    def __init__(self, **settings):
        self.settings = settings
        self.flags = [f"--{name}={value}" for name, value in settings.items()]

    def broker(self, **settings):
        return Broker(**self.settings, **settings)

    async def back_up(self, file):
        return await asyncio.to_thread(back_up, load(self.settings, {}), file)

    async def restore(self, file, **options):
        return await asyncio.to_thread(restore_from, load(self.settings, {}), file, **options)

    async def put(self, rows):
        async with self.open() as store:
            await store.commit([], rows)

    async def indexed(self):
        """Wait until search finds all that is stored."""
        await eventually(lambda: not self.sql(f"SELECT 1 FROM {self.records} WHERE owner = '{UNINDEXED}'"))

    def rows(self):
        return sorted(self.sql(f"SELECT space, owner, key, value, expires_at FROM {self.records}"))


class Folder(Place):
    module, records, texts = sqlite_schema, "records", "texts"

    def __init__(self, path):
        super().__init__(data=str(path))
        self.path = path

    @asynccontextmanager
    async def open(self):
        with closing(sqlite.SqliteStore(self.path)) as store:
            yield store

    def sql(self, statement):
        with closing(sqlite3.connect(self.path / "runwire.db", isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()

    def exists(self):
        return self.path.exists()

    def format(self):
        return self.sql("PRAGMA user_version")[0][0]

    def set_format(self, format):
        self.sql(f"PRAGMA user_version = {format}")


class Database(Place):
    module, records, texts = schema, "runwire.records", "runwire.texts"

    def __init__(self, url):
        super().__init__(store=url)
        self.url = url

    @asynccontextmanager
    async def open(self):
        """The store of a node that holds every partition."""
        node = Node(self.url, "tcp://127.0.0.1:1", load({}, {}).partitions, 60)
        try:
            await node.join()
            yield node.store
        finally:
            await node.leave()

    def sql(self, statement):
        with psycopg.connect(self.url, autocommit=True, client_encoding="utf8") as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def exists(self):
        return self.sql("SELECT to_regnamespace('runwire')") != [(None,)]

    def format(self):
        return self.sql("SELECT format FROM runwire.meta")[0][0]

    def set_format(self, format):
        self.sql(f"UPDATE runwire.meta SET format = {format}")


async def command(*arguments, python=("-m", "runwire_cli")):
    """The exit code of `runwire`, and all that it printed."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("RUNWIRE_")}
    code, output, _ = await run_to_end(sys.executable, *python, *arguments, stderr=STDOUT, env=env)
    return code, output
