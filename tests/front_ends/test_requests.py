"""Repeats, refusals and spaces, on the wire."""

import time

import pytest

from tests.support.gateway import bearer, keyed, refused, token
from tests.support.puppet import texts


@pytest.fixture
def post(front):
    def post(text="Hi", id="m", url="data:a/b;base64,AA==", agent="helper"):
        """One body that fits both protocols."""
        message = {
            "id": id,
            "role": "user",
            "parts": [{"type": "text", "text": text}, {"type": "file", "url": url}],
            "content": [
                {"type": "text", "text": text},
                {"type": "image", "source": {"type": "url", "value": url}},
            ],
        }
        body = {"id": "chat", "threadId": "chat", "runId": "r", "messages": [message]}
        return {"method": "POST", "url": f"/{front.replace('_', '-')}/{agent}", "json": body}

    return post


async def test_a_repeated_post_gets_the_same_answer(web, stage, post):
    async with web.stream(**post()) as first:
        await (await stage.turn("Hi")).finish("Once")
        assert b"Once" in await first.aread()
    assert "Once" in (await web.request(**post())).text
    assert stage.started == [("helper", "Hi")]


async def test_bad_input_is_refused_and_makes_no_run(web, client, post):
    for bad in ({"text": 1}, {"id": "a b"}, {"url": "data:a/b;base64,é"}):
        assert refused(await web.request(**post(**bad))) == (400, "invalid")
    assert await client.list_runs() == []


@keyed
async def test_a_send_keeps_to_its_tokens_space_agents_and_time(web, client, post):
    chat = await client.create_run("chat", agents=["helper"])
    assert refused(await web.request(**post(agent="other"))) == (404, "not_found")
    assert refused(await web.request(**post(), headers=bearer(token("eve", agents=["other"]))))[0] == 403
    response = await web.request(**post(), headers=bearer(token("eve", exp=int(time.time()) + 2)))
    assert "The token has expired" in response.text
    assert (texts(await chat.state()), texts(await client.space("eve").run("chat").state())) == ([], ["Hi"])
