import pytest

from runwire_cli.harness.ports import reserve_port
from runwire_cli.harness.relay import TcpRelay
from tests.support.nginx import EXAMPLE, nginx


@pytest.fixture
def front():
    """The port that a browser connects to."""
    with reserve_port() as reserved:
        yield reserved.getsockname()[1]


@pytest.fixture
def origin(front):
    return f"http://chat.test:{front}"


@pytest.fixture
def settings(settings, origin):
    return {"no_auth": False, **settings, "allowed_origins": [origin, origin.replace("chat", "friend")]}


@pytest.fixture
def site():
    """nginx's configuration. Parametrize this to have another."""
    return EXAMPLE


@pytest.fixture
async def proxy(tmp_path, site, front, http):
    """nginx at `origin`, in front of the gateway. It gives the address for clients other than Chromium."""
    async with nginx(tmp_path / "nginx", site, front, http):
        yield f"http://127.0.0.1:{front}"


@pytest.fixture
async def relay(tmp_path, site, front, http):
    """In place of `proxy`: the same nginx, with a relay between it and the browser."""
    with reserve_port() as reserved:
        port = reserved.getsockname()[1]
        async with nginx(tmp_path / "nginx", site, port, http), TcpRelay(front, port) as relay:
            yield relay
