import pytest

from tests.support.nginx import EXAMPLE, nginx
from tests.support.processes import _reserve_port
from tests.support.puppet import Puppet


@pytest.fixture
def front():
    """The port that a browser connects to."""
    with _reserve_port() as reserved:
        yield reserved.getsockname()[1]


@pytest.fixture
def origin(front):
    return f"http://chat.test:{front}"


@pytest.fixture
def settings(settings, origin):
    return {**settings, "allowed_origins": [origin, *settings.get("allowed_origins", ())]}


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
async def puppet(worker, serve):
    puppet = Puppet(worker)
    await serve(worker)
    return puppet
