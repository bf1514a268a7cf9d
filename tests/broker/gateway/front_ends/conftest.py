from pathlib import Path

import pytest

from tests.web.client.conftest import js  # noqa: F401


@pytest.fixture(params=["ai_sdk", "ag_ui"])
def front(request):
    return request.param


@pytest.fixture
async def node(front, js, http):  # noqa: F811
    """In Node, `page` is a real client of the run `chat`, and `load()` gives another."""
    await js(
        """
        fronts = await import(file);
        load = () => fronts.load(front, url, "chat");
        lines = async (page) => (await page.settled()).flatMap(([, lines]) => lines);
        await (page = await load()).settled();
        """,
        file=(Path(__file__).parents[3] / "interop/front_ends.js").as_uri(),
        front=front,
        url=http,
    )
    return js
