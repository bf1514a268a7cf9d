import gc
import os
import signal
from contextlib import AsyncExitStack

import hypothesis
import pytest
import structlog

import runwire
from runwire_broker import Gateway
from runwire_broker.gateway.hosting import hosting
from runwire_broker.testing import serving
from runwire_cli.harness.faulty_broker import FaultyBroker
from runwire_cli.loading import loading
from runwire_protocol.logs.repeats import repeats

# A shell's `&` has SIGINT ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.support")
pytest_plugins = [
    "tests.support.browser",
    "tests.support.needs",
    "tests.support.postgres",
    "tests.support.puppet",
]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The frameworks that the tests import are most of the heap, and the collector need never walk them."""
    gc.set_threshold(10_000)  # at Python's 700, collecting is a tenth of the tests' time
    with loading():
        return (yield)


@pytest.fixture(autouse=True, scope="session")
def own_state_folder(tmp_path_factory):
    """No test, and no process that one starts, touches the state folder of the person who runs them."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ.pop("RUNWIRE_LOCAL_KEY", None)


@pytest.fixture(autouse=True)
def unconfigured_log():
    """`capture_logs` leaves structlog configured, which would keep later tests' lines from `caplog`."""
    yield
    structlog.reset_defaults()
    repeats.reset()


@pytest.fixture
def settings(request):
    """The broker's settings. Change them with `@pytest.mark.settings(lease_s=1)`."""
    return {
        name: value for mark in request.node.iter_markers("settings") for name, value in mark.kwargs.items()
    }


@pytest.fixture
async def broker(tmp_path, settings):
    async with FaultyBroker(data=tmp_path / "data", **settings) as broker:
        yield broker


@pytest.fixture
async def client(broker):
    async with runwire.connect(broker.url) as client:
        yield client


@pytest.fixture
async def http(broker, settings):
    """The URL of a gateway in front of `broker`. Unless the test names a way in, it asks for no token."""
    no_auth = not settings.keys() & {"jwt_secret", "jwks_url"}
    async with hosting(Gateway(broker.url, **{"no_auth": no_auth, **settings}), "127.0.0.1:0") as url:
        yield url


@pytest.fixture
def worker():
    return runwire.Worker()


@pytest.fixture
async def serve(broker):
    """`await serve(worker)` serves it until the test ends."""
    async with AsyncExitStack() as stack:
        yield lambda worker: stack.enter_async_context(serving(worker, broker.url))
