import asyncio
import logging
from types import SimpleNamespace

import httpx
import pytest

from tests.support.gateway import bearer, token
from tests.support.stage import Stage, until


@pytest.fixture(autouse=True)
def nothing_is_raised(caplog):
    """Once a stream has begun, an exception shows only in the server's log."""
    yield
    records = [*caplog.get_records("call"), *caplog.records]
    assert not [record for record in records if record.levelno >= logging.ERROR]


@pytest.fixture
async def web(http, settings):
    """An HTTP client. Where the gateway has a secret, it is ann's, and her space is `default`."""
    headers = bearer(token(space="default")) if "jwt_secret" in settings else {}
    async with httpx.AsyncClient(
        base_url=http, headers=headers, timeout=None, verify=False, trust_env=False
    ) as web:
        yield web


@pytest.fixture
async def stage(worker, serve):
    stage = Stage(worker, ["helper", "other"])
    await serve(worker)
    return stage


@pytest.fixture
async def chat(client):
    return await client.create_run("chat", agents=["helper"])


@pytest.fixture
async def world(client, chat, stage):
    """Something behind every path: an answered message, a turn that asks, a queued message and a tab."""
    await (await client.workspace("desk").open_tab("one")).bind(chat)
    first = await chat.send("Private", id="first")
    await (await stage.turn("Private")).finish("Answer")
    await first.result()
    await chat.send("Second", id="second")
    played = await stage.turn("Second")
    asking = asyncio.create_task(played.turn.ask("Sure?"))
    await chat.send("Later", id="queued", mode="queue")
    (question,) = (await until(chat, lambda state: state.questions)).questions
    names = {"workspaces": "desk", "tabs": "one", "messages": "first", "pending": "queued", "muted": "helper"}

    async def state():
        async with client.workspace("desk").watch() as view:
            return await chat.state(), view.state, [run.id for run in await client.list_runs()]

    yield SimpleNamespace(
        names={**names, "questions": question.id}, played=played, asking=asking, state=state
    )
    asking.cancel()
    await asyncio.gather(asking, return_exceptions=True)
