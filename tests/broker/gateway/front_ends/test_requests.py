"""Repeats, refusals and spaces, on the wire."""

import asyncio
import time
from types import SimpleNamespace

import pytest

import runwire
from runwire.internal import request
from runwire_broker.gateway.auth import identity
from runwire_broker.gateway.front_ends import responses
from runwire_protocol.commands import Earlier, SendMessage
from tests.support.gateway import bearer, keyed, refused, token
from tests.support.puppet import texts
from tests.support.stage import until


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
async def test_a_send_keeps_to_its_tokens_space_agents_and_time(web, client, post, monkeypatch):
    monkeypatch.setattr(responses, "GRACE_S", 0)
    chat = await client.create_run("chat", agents=["helper"])
    assert refused(await web.request(**post(agent="other"))) == (404, "not_found")
    assert refused(await web.request(**post(), headers=bearer(token("eve", agents=["other"]))))[0] == 403
    response = await web.request(**post(), headers=bearer(token("eve", exp=int(time.time()) + 2)))
    assert "The token has expired" in response.text
    assert (texts(await chat.state()), texts(await client.space("eve").run("chat").state())) == ([], ["Hi"])


@keyed
@pytest.mark.parametrize("then", ["nothing", "regenerate", "edit"])
async def test_an_answer_outlives_its_token_but_what_replaces_it_does_not(
    web, client, stage, post, then, monkeypatch
):
    after_exp = SimpleNamespace(time=lambda: time.time() + 700)
    monkeypatch.setattr(responses, "time", after_exp)  # it sets its timer at the start
    async with web.stream(
        **post(), headers=bearer(token(space="default", exp=int(time.time()) + 600))
    ) as response:
        played, lines = await stage.turn("Hi"), response.aiter_lines()
        await played.write("Before")
        await anext(line async for line in lines if "Before" in line)
        monkeypatch.setattr(identity, "time", after_exp)
        if then == "regenerate":
            await client.run("chat").regenerate()
        elif then == "edit":
            await client.run("chat").send("After", replaces="m")
        if then != "nothing":
            played = await stage.turn("After" if then == "edit" else "Hi")
        await played.finish("After")
        rest = str([line async for line in lines])
    assert ("After" in rest) == (then == "nothing") and "error" not in rest.lower()


@keyed
async def test_a_stream_whose_token_has_expired_gets_no_version_that_is_selected(
    web, chat, puppet, front, monkeypatch
):
    await puppet.answer(await chat.send("Hi"), "Earlier")
    earlier = (await chat.state()).messages[-1]
    await chat.regenerate()
    await (await puppet.turn()).write("Before")
    headers = bearer(token(space="default", exp=int(time.time()) + 600))
    async with web.stream("GET", f"/{front.replace('_', '-')}/helper/chat/stream", headers=headers) as stream:
        lines = stream.aiter_lines()
        await anext(line async for line in lines if "Before" in line)
        monkeypatch.setattr(identity, "time", SimpleNamespace(time=lambda: time.time() + 700))
        await chat.select_version(earlier.id)
        assert "Earlier" not in str([line async for line in lines])


@pytest.mark.parametrize("has_queue", [False, True])
async def test_an_answer_that_the_token_limit_cut_ends_as_a_success(web, chat, stage, post, front, has_queue):
    async with web.stream(**post()) as response:
        played = await stage.turn("Hi")
        if has_queue:
            await chat.send("Next", mode="queue")
        await played.write("Half")
        await played.turn.cut_short()
        await played.finish()
        ending = {"ai_sdk": b'"finishReason":"length"', "ag_ui": b'"outcome":{"type":"success"}'}[front]
        assert ending in await response.aread()


@keyed
async def test_a_post_that_is_repeated_with_other_claims_starts_no_second_turn(web, stage, post):
    async with web.stream(**post(), headers=bearer(token(sid=1))) as first:
        await (await stage.turn("Hi")).finish("Once")
        await first.aread()
    async with web.stream(**post(), headers=bearer(token(sid=2))) as again:
        assert "Once" in await anext(line async for line in again.aiter_lines() if "Once" in line)


@keyed
async def test_ids_that_are_used_again_by_another_person_or_for_other_text_are_no_repeat(web, stage, post):
    for sub, text in [("ann", "One"), ("ann", "Two"), ("ann", "Three"), ("bo", "Three")]:
        headers = {**bearer(token(sub, space="default")), "idempotency-key": "same"}
        async with asyncio.timeout(10), web.stream(**post(text), headers=headers) as response:
            played = await stage.turn(text)
            assert (played.turn.author, played.turn.claims["sub"]) == (sub, sub)
            await played.finish(f"For {sub}")
            assert f"For {sub}" in (await response.aread()).decode()


def conversation(post, *ids):
    """Each user's message says its id. `-` is an answer, and `system` a system message."""
    others = {"-": "assistant", "system": "system"}
    messages = [{**post(id, id)["json"]["messages"][0], "role": others.get(id, "user")} for id in ids]
    request = post()
    return {**request, "json": {**request["json"], "runId": "r" + ids[-1], "messages": messages}}


async def test_the_new_messages_after_the_last_known_one_or_answer_all_enter_and_one_turn_answers(
    web, client, stage, post
):
    async def send(*ids):
        async with web.stream(**conversation(post, *ids)) as response:
            await (await stage.turn(ids[-1])).finish(ids[-1].upper())
            assert ids[-1].upper() in (await response.aread()).decode()

    await send("a", "system", "b", "c")
    await send("a", "b", "c", "old", "-", "d", "e")
    await send("older", "e", "f", "g")
    assert '"G"' in (await web.request(**conversation(post, "older", "e", "f", "g"))).text  # a repeat
    state = await client.run("chat").state()
    assert texts(state) == ["a", "b", "c", "C", "d", "e", "E", "f", "g", "G"]
    assert [text for _, text in stage.started] == ["c", "e", "g"]
    assert state.messages[0].parts[1].data == b"\0"


async def test_two_requests_that_bring_the_same_earlier_message_add_it_once(client):
    run = await client.create_run(agents=["helper"])
    for id in "bc":
        await request(run, SendMessage(run.id, id, id, earlier=(Earlier("a", "a"), Earlier("a", "a"))))
    assert [message.text for message in await run.history()] == ["a", "b", "c"]


class TestApprovals:
    @pytest.fixture
    def paid(self, worker):
        paid = []

        @worker.tool(approval=True)
        async def pay(amount: int) -> None:
            paid.append(amount)

        return paid

    @pytest.fixture
    async def question(self, paid, client, stage):
        run = await client.create_run("chat", agents=["helper"])
        await run.send("Pay", id="m")
        played = await stage.turn("Pay")
        calling = asyncio.create_task(
            played.turn.call_tools([runwire.ToolCall("pay", {"amount": 2**53 + 1})])
        )
        calling.add_done_callback(lambda _: played.released.set())
        yield (await until(run, lambda state: state.questions)).questions[0]
        calling.cancel()
        await asyncio.gather(calling, return_exceptions=True)

    @pytest.fixture
    def resume(self, web, question):
        def resume(**fields):
            entry = {"interruptId": question.id, "status": "resolved", **fields}
            body = {"threadId": "chat", "runId": "r", "messages": [], "resume": [entry]}
            return web.post("/ag-ui/helper", json=body)

        return resume

    @pytest.mark.parametrize(("approved", "ran"), [(True, [10]), (False, [])])
    async def test_an_ag_ui_resume_runs_its_edited_args(self, resume, paid, approved, ran):
        assert (
            "RUN_FINISHED"
            in (await resume(payload={"approved": approved, "editedArgs": {"amount": 10}})).text
        )
        assert paid == ran

    async def test_a_resume_that_is_not_understood_is_refused_and_closes_nothing(
        self, resume, client, question
    ):
        for fields in (
            {},
            {"payload": None},
            {"payload": {"approved": True, "editedArgs": {"amount": "ten"}}},
            {"payload": {"approved": True, "editedArgs": '{"amount": 10}'}},
            {"payload": {"approved": True, "edited_args": {"amount": 10}}},
        ):
            assert refused(await resume(**fields)) == (400, "invalid"), fields
        assert (await client.run("chat").state()).questions == (question,)

    async def test_resolved_with_no_payload_does_not_close_a_plain_question(self, web, client, stage):
        await (run := await client.create_run("chat", agents=["helper"])).send("Hi")
        asking = asyncio.create_task((await stage.turn("Hi")).turn.ask("Name?"))
        (question,) = (await until(run, lambda state: state.questions)).questions
        resume = [{"interruptId": question.id, "status": "resolved"}]
        body = {"threadId": "chat", "runId": "r", "messages": [], "resume": resume}
        assert refused(await web.post("/ag-ui/helper", json=body)) == (400, "invalid")
        await run.answer(question.id, "Ann")
        assert await asking == "Ann"

    @pytest.mark.parametrize(("shown", "ran"), [(10, 10), (2**53, 2**53 + 1)], ids=["changed", "rounded"])
    async def test_use_chat_approves_the_input_that_it_shows(self, web, question, paid, shown, ran):
        approval = {"id": question.id, "approved": True}
        part = {
            "type": "tool-pay",
            "toolCallId": question.call.id,
            "input": {"amount": shown},
            "approval": approval,
        }
        messages = [{"id": "m~answer", "role": "assistant", "parts": [part]}]
        assert (await web.post("/ai-sdk/helper", json={"id": "chat", "messages": messages})).is_success
        assert paid == [ran]


async def test_a_sub_agents_approval_comes_with_all_of_its_arguments(web, stage, post):
    async with web.stream(**post()) as response:
        _, child = await stage.spawn(await stage.turn("Hi"), "scout")
        call = await child.turn.report_call(runwire.ToolCall("save", {"text": "x" * 100_000, "path": "/etc"}))
        asking = asyncio.create_task(call.ask_approval())
        assert "/etc" in await anext(line async for line in response.aiter_lines() if "Run save?" in line)
    asking.cancel()


async def test_a_message_to_a_child_does_not_end_the_parents_stream(web, client, stage, post):
    async with web.stream(**post()) as response:
        lead = await stage.turn("Hi")
        await stage.spawn(lead, "kid")
        await lead.turn.call_tools([runwire.ToolCall("look", {})])
        await client.run("chat").send("Small talk", to="kid")
        await lead.finish("The answer")
        assert b"The answer" in await response.aread()


@pytest.mark.parametrize(
    ("failing", "fails"), [(["helper"], False), (["other"], False), (["helper", "other"], True)]
)
async def test_an_exchange_fails_only_if_all_its_turns_do(web, client, worker, serve, front, failing, fails):
    go_on = asyncio.Event()

    async def agent(turn):
        yield turn.agent
        await go_on.wait()
        if turn.agent in failing:
            raise runwire.TurnFailed("On purpose")

    for name in ("helper", "other"):
        worker.agent(name=name)(agent)
    await serve(worker)
    run = await client.create_run("chat", agents=["helper", "other"])
    await run.send("Hi")
    async with web.stream("GET", f"/{front.replace('_', '-')}/helper/chat/stream") as response:
        go_on.set()
        assert (b"On purpose" in await response.aread()) == fails


async def test_a_tools_error_in_the_words_of_a_denial_is_no_denial(web, chat, stage):
    await chat.send("Go")
    call = await (await stage.turn("Go")).turn.report_call(runwire.ToolCall("read", {}))
    await call.finish("The user denied this call.", is_error=True)
    parts = (await web.get("/ai-sdk/helper/chat/messages")).json()[-1]["parts"]
    assert parts[-1]["state"] == "output-error"
