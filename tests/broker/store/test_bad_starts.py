"""A database that cannot be used is refused with the cause, and without its password."""

import socket
import traceback
from urllib.parse import quote, urlsplit

import pytest

from runwire_broker.store.postgres import schema
from runwire_cli.harness.ports import reserve_port
from runwire_protocol.errors import RunwireError
from tests.broker.store.places import Database, command

pytestmark = pytest.mark.needs("postgres")

SERVE = ("serve", "--listen=tcp://127.0.0.1:0", "--http=", "--log-level=debug")


@pytest.fixture
def place(database):
    return Database(database)


async def refusal_of_serve(url, *flags, **options):
    code, output = await command(*SERVE, f"--store={url}", *flags, **options)
    assert (code, output.count("\n")) == (1, 1), output
    assert urlsplit(url).password not in output
    return output


async def test_a_wrong_address_is_named():
    with reserve_port() as closed:
        port = closed.getsockname()[1]
        output = await refusal_of_serve(f"postgresql://runwire:sesame@127.0.0.1:{port}/postgres")
    assert f"port {port} failed: Connection refused" in output


async def test_a_wrong_password_is_refused(place):
    output = await refusal_of_serve(place.url.replace(urlsplit(place.url).password, "sesame"))
    assert "password authentication failed" in output
    assert not place.exists()


@pytest.mark.parametrize(
    "rest",
    [
        "runwire:open@sesame@{}",
        "runwire:open/sesame@{}",
        "runwire:open?sesame@{}",
        "runwire:open%sesame@{}",
        "runwire:open sesame@{}x y",
        "runwire:%ffsesame@{}",
        "runwire:%00sesame@{}",
        "runwire:sesame@[{}",
        "runwire:sesame@{}?sesame",
        "runwire:sesame@{}?no_such_option=1",
        "runwire:sesame@127..1/postgres",
        "127.0.0.1:sesame/postgres",
    ],
)
async def test_a_malformed_url_is_refused_without_being_quoted(postgres, rest):
    url = "postgresql://" + rest.format(f"127.0.0.1:{postgres.port}/postgres")
    with pytest.raises(RunwireError, match=r"not a PostgreSQL URL.*%40") as refused:
        async with Database(url).broker():
            pass
    assert "sesame" not in "".join(traceback.format_exception(refused.value))


async def test_a_password_with_any_signs_works_once_it_is_escaped(postgres, place):
    password = "a@b/c%d?e f#g:é"
    place.sql(f"DROP ROLE IF EXISTS plain; CREATE ROLE plain LOGIN PASSWORD '{password}'")
    place.sql("CREATE SCHEMA runwire AUTHORIZATION plain")
    plain = Database(f"postgresql://plain:{quote(password, safe='')}@127.0.0.1:{postgres.port}/postgres")
    await plain.put(rows := [("s", "o", "k", b"v", None)])
    assert place.rows() == rows


async def test_a_newer_database_is_refused_and_left_as_it_is(place):
    await place.put([])
    place.set_format(99)
    leases = place.sql("SELECT * FROM runwire.leases")
    assert "newer format 99" in await refusal_of_serve(place.url)
    assert (place.format(), place.sql("SELECT * FROM runwire.leases")) == (99, leases)


async def test_a_node_with_another_count_of_partitions_is_refused_and_disturbs_no_other(place):
    async with place.open() as store:
        assert "has 256 partitions, not 8" in await refusal_of_serve(place.url, "--partitions=8")
        await store.commit([], [("s", "o", "k", b"v", None)])
        assert place.sql("SELECT partitions, url FROM runwire.meta, runwire.nodes") == [
            (256, "tcp://127.0.0.1:1")
        ]


async def test_a_node_whose_http_port_is_taken_is_refused_before_it_takes_any_partition(place):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        output = await refusal_of_serve(place.url, f"--http=127.0.0.1:{taken.getsockname()[1]}")
    assert "choose another with --http" in output
    assert not place.exists()


async def test_a_node_that_stalls_while_it_starts_does_not_keep_the_others_out(place, monkeypatch):
    monkeypatch.setattr(schema, "LOCK_IDLE_TIMEOUT_MS", 300)
    with pytest.raises(RunwireError, match="cannot be opened"):
        async with schema.prepared(place.url, 256):
            monkeypatch.undo()
            await place.put([])
    await place.put([])


async def test_a_database_that_is_not_utf_8_is_refused(new_database):
    place = new_database("ENCODING 'LATIN1'")
    assert "has the encoding LATIN1" in await refusal_of_serve(place.url)
    assert not place.exists()


async def test_without_the_extra_the_way_to_install_it_is_given(place):
    program = "import sys; sys.modules['psycopg'] = None; from runwire_cli.main import main; main()"
    assert "pip install 'psycopg[binary]>=" in await refusal_of_serve(place.url, python=("-c", program))
    assert not place.exists()
