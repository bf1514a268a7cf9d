from itertools import count

import pytest

from runwire_protocol.ids import new_id
from tests.broker.store.places import Database, Folder

KINDS = ["sqlite", pytest.param("postgres", marks=pytest.mark.needs("postgres"))]


@pytest.fixture
def new_database(postgres):
    """`new_database("ENCODING ...")` creates another database on the shared server."""
    server = Database(postgres.url)

    def create(options=""):
        name = f"test_{new_id()}"
        server.sql(f'CREATE DATABASE "{name}" TEMPLATE template0 {options}')
        return Database(f"{postgres.url.rpartition('/')[0]}/{name}")

    return create


@pytest.fixture
def new_place(request, tmp_path):
    folders, shared = (Folder(tmp_path / f"data #{number}?") for number in count()), ["database"]

    def create(kind):
        if kind == "sqlite":
            return next(folders)
        if shared:
            return Database(request.getfixturevalue(shared.pop()))
        return request.getfixturevalue("new_database")()

    return create


@pytest.fixture(params=KINDS)
def place(request, new_place):
    """Where a store of each kind can be. There is none yet."""
    return new_place(request.param)


@pytest.fixture(params=KINDS)
def target(request, new_place):
    """A second one."""
    return new_place(request.param)
