"""A token is renewed while its holder is at work."""

import hashlib

import pytest
from msgspec import msgpack

from runwire_actors.rules.digests import is_repeat
from runwire_protocol.commands import SendMessage
from tests.support.gateway import RUN, TAB, bearer, keyed, refused, token

pytestmark = keyed


def headers(sub="ann", **claims):
    return {**bearer(token(sub, space="default", **claims)), "idempotency-key": "once"}


@pytest.mark.parametrize(
    ("method", "url", "body"),
    [
        ("POST", f"{RUN}/messages", {"text": "Hi"}),
        ("POST", f"{TAB}/messages", {"text": "Hi", "agents": ["helper"]}),
        ("POST", f"{RUN}/regenerate", {"metadata": "Hi"}),
        ("PATCH", f"{RUN}/pending/queued", {"text": "Hi"}),
    ],
)
async def test_a_retry_in_which_a_claim_differs_is_a_repeat(web, world, method, url, body):
    first = await web.request(method, url, json=body, headers=headers(sid=1))
    again = await web.request(method, url, json=body, headers=headers(sid=2))
    assert (again.status_code, again.text) == (first.status_code, first.text) and first.is_success
    other = {**body, next(iter(body)): "Other"}
    assert refused(await web.request(method, url, json=other, headers=headers(sid=1))) == (409, "id_conflict")
    assert refused(await web.request(method, url, json=body, headers=headers("bo", sid=1)))[0] == 409


async def test_a_repeat_leaves_a_queued_message_the_claims_that_it_came_with(web, chat, stage):
    await chat.send("First")
    played = await stage.turn("First")
    for plan in ("free", "pro"):
        body = {"text": "Hi", "mode": "queue"}
        assert (await web.post(f"{RUN}/messages", json=body, headers=headers(plan=plan))).is_success
    await played.finish("Done")
    assert (await stage.turn("Hi")).turn.claims["plan"] == "free"


def test_a_send_whose_stored_digest_covers_its_claims_is_still_known():
    send = SendMessage("chat", "m", "Hi", claims={"plan": "pro"})
    encoded = {"type": "send_message", "run": "chat", "id": "m", "text": "Hi", "claims": send.claims}
    stored = hashlib.sha256(msgpack.encode(encoded)).digest()[:16]
    assert is_repeat(send, stored)
    assert not is_repeat(SendMessage("chat", "m", "Edited", claims=send.claims), stored)
