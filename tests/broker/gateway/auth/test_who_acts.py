"""Every route passes on its token's identity, and no other."""

import runwire
from tests.support.changes import logged
from tests.support.gateway import RUN, bearer, keyed, refused, token
from tests.support.stage import until

pytestmark = keyed

BO = bearer(token("bo", space="default", role="viewer"))


def whose(played):
    return played.turn.author, played.turn.claims["role"]


async def test_an_edit_a_regenerate_an_answer_and_a_note_are_their_callers(web, chat, world):
    await web.patch(f"{RUN}/pending/queued", json={"text": "Bo's"}, headers=BO)
    await web.post(f"{RUN}/context", json={"text": "Note"}, headers=BO)
    assert [entry.source for entry in (await chat.state()).pending] == ["bo", "bo"]
    async with chat.watch() as view:
        await web.post(f"{RUN}/questions/{world.names['questions']}", json={"value": "Yes"}, headers=BO)
        assert (await anext(e async for e in view if isinstance(e, runwire.QuestionClosed))).author == "bo"


async def test_a_regenerate_has_the_claims_that_its_caller_has_now(web, chat, stage):
    await web.post(
        f"{RUN}/messages", json={"text": "Hi"}, headers=bearer(token(space="default", role="admin"))
    )
    assert whose(await stage.turn("Hi")) == ("ann", "admin")
    for name in ("bo", "ann"):
        headers = bearer(token(name, space="default", role="viewer"))
        await web.post(f"{RUN}/regenerate", json={"metadata": name}, headers=headers)
        played = await stage.turn("Hi")
        assert (whose(played), played.turn.metadata) == ((name, "viewer"), name)


async def test_an_edited_entrys_turn_has_its_editors_claims(web, chat, stage):
    await chat.send("Hi")
    await chat.send("Ann's", id="queued", mode="queue", author="ann", claims={"role": "admin"})
    await web.patch(f"{RUN}/pending/queued", json={"text": "Bo's"}, headers=BO)
    await (await stage.turn("Hi")).finish("Done")
    assert whose(await stage.turn("Bo's")) == ("bo", "viewer")


async def test_a_body_cannot_name_who_acts(web, chat, world):
    for path, body in [("regenerate", {}), ("context", {"text": "a"}), ("messages", {"text": "a"})]:
        assert refused(await web.post(f"{RUN}/{path}", json={**body, "author": "cy"})) == (400, "invalid")
    await until(chat, lambda state: len(state.pending) == 1)


async def test_the_change_log_names_the_caller_of_a_command_that_has_no_author(web, client, chat, stage):
    sent = await chat.send("Hi")
    await chat.send("Edited", replaces=sent.id)
    await web.post(f"{RUN}/messages/{sent.id}/select", headers=BO)
    await web.patch(RUN, json={"title": "Bo's"}, headers=BO)
    await web.post(f"{RUN}/fork", json={"id": "copy"}, headers=BO)
    await web.delete(RUN, headers=BO)
    kinds = [change.kind for change in await logged(client) if change.author == "bo"]
    assert kinds == ["transcript_changed", "run_updated", "run_created", "run_deleted"]
