"""What the `before_send` hook is told, and that nothing reaches an agent or the store around it."""

import asyncio
import hashlib

import pytest

from runwire import File, ToolCall
from runwire.agents.call import hand_to_screen
from runwire_broker import Identity, Refused
from runwire_broker.gateway.app import ROUTES
from runwire_protocol.wire import pack
from tests.support.gateway import RUN, TAB, hooked, refused
from tests.support.stage import until

SECRET = "4111111111111111"
WORDS = f"card\n{SECRET}"
WITHOUT_WORDS = """create_run update_run delete_run stop forget_approval set_agents mute unmute warm annotate
delete_message select_version recall fork save_layout open_tab close_tab resolve_tab bind_tab unbind_tab
mark_read claim_call"""
WITH_WORDS = """send regenerate add_context edit_pending answer append send_to_tab ai_sdk_send ag_ui_run
finish_call"""


class Hook:
    """Records each send, refuses while `closed`, and removes the secret, as the docs' example does."""

    def __init__(self):
        self.sends, self.closed = [], False

    async def __call__(self, identity, send):
        self.sends.append(send)
        if self.closed:
            raise Refused("The budget is used.")
        send.text = send.text.replace(SECRET, "****")
        send.files = [file for file in send.files if SECRET not in (file.name or "")]
        if isinstance(send.metadata, dict):
            send.metadata.pop("card", None)

    def told(self):
        told, self.sends = [(send.agents, send.turns) for send in self.sends], []
        return told


async def importer(connection):
    return Identity(space="default", subject="ann", can=["read", "create", "send", "answer", "append"])


@pytest.fixture
def hook():
    return Hook()


@pytest.fixture
async def web(broker, hook):
    async with hooked(broker, identify=importer, before_send=hook) as web:
        yield web


def user(id, text=WORDS):
    return {"id": id, "role": "user", "content": text, "parts": [{"type": "text", "text": text}]}


def chat_body(chat, *messages, **fields):
    return {"id": chat, "threadId": chat, "runId": "r", "messages": messages, **fields}


async def status(web, method, url, body, **headers):
    async with web.stream(method, url, json=body, headers=headers) as response:
        return response.status_code


async def ask(chat, asking):
    task = asyncio.create_task(asking)
    (question,) = (await until(chat, lambda state: state.questions)).questions
    return task, question.id


def test_every_route_that_changes_something_is_known_to_have_words_or_none():
    changing = {route.handler.__name__ for route in ROUTES if route.method != "GET"}
    assert changing == {*WITH_WORDS.split(), *WITHOUT_WORDS.split()}


async def test_no_route_stores_what_the_hook_refuses_or_removes(web, hook, client, chat, stage, tmp_path):
    async def post(url, body, method="POST"):
        """Refused, it changes nothing. Allowed, it is taken."""
        before = await chat.state(), [run.id for run in await client.list_runs()]
        hook.closed = True
        response = await web.request(method, url, json=body)
        assert (response.status_code, response.json()["error"]["message"]) == (403, "The budget is used.")
        assert (await chat.state(), [run.id for run in await client.list_runs()]) == before
        hook.closed = False
        assert await status(web, method, url, body) in (200, 204), url

    file = {"media_type": "text/plain", "url": "https://files.test/a", "name": SECRET}
    call = {"type": "tool_call", "name": "pay", "arguments": {"card": int(SECRET)}, "provider_id": "p"}
    result = {"type": "tool_result", "name": "pay", "provider_id": "p", "output": [WORDS]}
    asked = {"id": "q", "run_id": "chat", "prompt": WORDS, "answered": True, "value": WORDS, "note": WORDS}
    parts = [{"type": "text", "text": WORDS}, {"type": "file", **file}]
    messages = [
        {"role": "user", "content": WORDS},
        {"role": "assistant", "content": [{"type": "reasoning", "text": WORDS}, call]},
        {"role": "tool", "content": [result]},
        {"id": "old", "role": "user", "parts": parts, "questions": [asked]},
    ]
    await post(f"{RUN}/append", {"messages": messages})

    await chat.send("Go")
    turn = (await stage.turn("Go")).turn
    await post(f"{RUN}/messages", {"text": WORDS, "mode": "queue", "id": "queued", "files": [file]})
    await post(f"{RUN}/pending/queued", {"text": WORDS}, "PATCH")
    await post(f"{RUN}/context", {"text": WORDS})
    await chat.recall("queued")
    answer, id = await ask(chat, turn.ask("Card?"))
    await post(f"{RUN}/questions/{id}", {"value": {SECRET: [int(SECRET), 7, True, WORDS]}, "note": WORDS})
    assert await answer == {"****": ["****", 7, True, "card\n****"]}
    answer, id = await ask(chat, turn.ask("Again?"))
    entry = {"interruptId": id, "status": "resolved", "payload": WORDS}
    await post("/ag-ui/helper", chat_body("chat", resume=[entry]))
    assert await answer == "card\n****"
    answer, id = await ask(chat, (await turn.report_call(ToolCall("pay", {}))).ask_approval())
    hook.sends.clear()
    await web.post(f"{RUN}/questions/{id}", json={"value": True, "arguments": {"to": WORDS}})
    assert [send.text for send in hook.sends] == ["to", WORDS.replace(SECRET, "****")]
    prompt = next(each.id for each in (await chat.state()).messages if each.text == "Go")
    part = {"type": "tool-pay", "approval": {"id": id, "approved": False, "reason": WORDS}}
    await post("/ai-sdk/helper", chat_body("chat", {"id": prompt, "role": "assistant", "parts": [part]}))
    assert not await answer
    handed = asyncio.create_task(hand_to_screen(call := await turn.report_call(ToolCall("show", {}))))
    await until(chat, lambda state: any(each.client for each in state.calls))
    await web.post(f"{RUN}/calls/{call.id}/claim")
    await post(f"{RUN}/calls/{call.id}/result", {"output": {"seen": [WORDS]}, "files": [file]})
    assert [part.output for part in (await handed).parts] == [{"seen": ["card\n****"]}]

    await chat.stop()
    await chat.set_agents(["absent"])  # so that no state changes by itself
    await post(f"{RUN}/messages", {"text": WORDS, "id": "m", "metadata": {"card": SECRET}})
    data, tools = (
        [{"name": "a", "value": [WORDS]}],
        [{"name": "a", "description": WORDS, "parameters": {"title": WORDS}}],
    )
    await post(f"{RUN}/messages", {"text": WORDS, "replaces": "m", "data": data, "tools": tools})
    await post(f"{RUN}/messages", {"text": WORDS, "silent": True})
    await post(f"{RUN}/regenerate", {"metadata": {"card": SECRET}})
    await client.workspace("desk").open_tab("one")
    for _ in ("makes a run", "has a run"):
        await post(f"{TAB}/messages", {"text": WORDS, "agents": ["absent"]})
    for front in ("ai-sdk", "ag-ui"):
        await post(f"/{front}/absent", chat_body(front, user("lost"), user("m"), card=SECRET))
        await post(f"/{front}/absent", chat_body(front, user("m", f"{WORDS}!")))
        lost, edited = (await client.run(front).state()).messages
        assert (lost.text, edited.text, edited.version) == ("card\n****", "card\n****!", 2)
    assert edited.id == "m:v:" + hashlib.sha256(pack(("r", "ann", ("m", edited.text, ())))).hexdigest()[:16]

    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").glob("runwire.db*"))
    assert b"card\n****" in stored and SECRET.encode() not in stored and pack(int(SECRET)) not in stored


async def test_turns_is_the_most_that_a_send_can_start(web, hook, client, stage):
    chat = await client.create_run("chat", agents=["a", "b", "helper"], auto_turns=49, mentions=True)
    everyone = ("a", "b", "helper")

    async def told(url=f"{RUN}/messages", method="POST", **body):
        assert (await web.request(method, url, json=body)).is_success
        return hook.told()

    await chat.mute("a")
    assert await told(text="Hi") == [(("b", "helper"), 51)]
    assert await told(text="Hi", id="all") == [(everyone, 52)]  # it may wait, and `a` be unmuted meanwhile
    assert await told(f"{RUN}/regenerate") == [(everyone, 52)]
    assert await told(text="Hi", id="all") == [(everyone, 0)]
    assert await told(text="Hi", silent=True) == [(("b",), 1)]
    assert await told(text="@helper Go", id="one") == [(("helper",), 1)]
    assert await told(text="Go", replaces="one") == [(("helper",), 1)]
    await (await stage.turn("Go")).turn.spawn("other", "Work", name="kid")
    assert await told(text="Hi", to="kid") == [(("other",), 1)]
    assert await told(f"{RUN}/context", text="Note") == [(everyone, 0)]
    assert await told(text="Later", mode="queue", id="queued") == [(everyone, 52)]
    assert await told(f"{RUN}/pending/queued", "PATCH", text="Mine") == [(everyone, 52)]
    assert await told(text="Hi", to="b") == [(everyone, 52)]  # it takes the queue along
    await client.workspace("desk").open_tab("one")
    assert await told(f"{TAB}/messages", text="Hi", agents=["a", "b"]) == [(("a", "b"), 2)]


async def test_a_send_counts_the_held_queue_that_it_releases(web, hook, chat, stage):
    await chat.send("Go")
    await stage.turn("Go")
    for name in ("bo", "cy"):
        await chat.send(name, mode="queue", claims={"name": name})
    await chat.stop()
    await chat.regenerate()
    first = await stage.turn("Go")
    await web.post(f"{RUN}/messages", json={"text": "ann", "mode": "queue"})
    assert hook.told() == [(("helper",), 3)]
    await first.finish()
    for text in ("bo", "cy", "ann"):
        await (await stage.turn(text)).finish()


async def test_the_hook_is_told_a_messages_id_and_never_one_that_it_will_not_have(web, hook, client):
    chat = await client.create_run("chat", agents=["absent"])
    sent = (await web.post(f"{RUN}/messages", json={"text": "Hi"})).json()["id"]
    await web.post(f"{RUN}/messages", json={"text": "Later", "mode": "queue", "id": "queued"})
    await web.patch(f"{RUN}/pending/queued", json={"text": "Changed"})
    await web.post(f"{RUN}/regenerate")
    await status(web, "POST", "/ai-sdk/absent", chat_body("chat", user("lost"), user("m")))
    await status(web, "POST", "/ai-sdk/absent", chat_body("chat", user("m"), trigger="regenerate-message"))
    assert [send.id for send in hook.sends] == [sent, "queued", "queued", None, "lost", "m", None]
    assert [message.id for message in (await chat.state()).messages][:3] == [sent, "queued", "lost"]


@pytest.mark.parametrize("change", ["the run's agents", "the mention"])
async def test_a_send_that_comes_to_mean_more_is_screened_again(broker, client, change):
    chat = await client.create_run("chat", agents=["a", "b"], mentions=True)
    told = []

    async def before_send(identity, send):
        told.append((send.agents, send.turns))
        if len(told) > 1:
            raise Refused("Too many.")
        if change == "the mention":
            send.text = "Hi"
        else:
            await chat.set_agents(["c", "d"])

    async with hooked(broker, identify=importer, before_send=before_send) as web:
        assert refused(await web.post(f"{RUN}/messages", json={"text": "@a Hi"})) == (403, "forbidden")
    assert told == [(("a",), 1), (("a", "b") if change == "the mention" else ("c", "d"), 2)]
    assert not (await chat.state()).messages


async def test_a_retry_gets_its_first_reply_although_the_hook_now_refuses(web, hook, client, chat):
    await client.workspace("desk").open_tab("one")
    requests = [
        (f"{RUN}/messages", {"text": "Hi"}),
        (f"{RUN}/messages", {"text": WORDS}),
        (f"{RUN}/regenerate", {}),
        (f"{RUN}/context", {"text": WORDS}),
        (f"{TAB}/messages", {"text": WORDS, "agents": ["helper"]}),
    ]
    for number, (url, body) in enumerate(requests):
        key = {"idempotency-key": f"key-{number}"}
        hook.closed = False
        first = await web.post(url, json=body, headers=key)
        hook.closed = True
        again = await web.post(url, json=body, headers=key)
        assert (again.status_code, again.text) == (200, first.text)
        other = {**body, "text": "Other"} if body else {"metadata": 1}
        assert refused(await web.post(url, json=other, headers=key)) == (403, "forbidden")

    for hook.closed in (False, True):
        assert await status(web, "POST", "/ai-sdk/helper", chat_body("new", user("m"))) == 200
    await client.run("new").delete()
    assert await status(web, "POST", "/ai-sdk/helper", chat_body("new", user("m"))) == 403


async def test_a_tab_that_is_bound_during_its_first_send_is_authorized_on_that_run(broker, client, chat):
    tab = await client.workspace("desk").open_tab("one")

    async def authorize(identity, action):
        await tab.bind(chat)
        return action.run_id != "chat"

    async with hooked(broker, identify=importer, authorize=authorize) as web:
        response = await web.post(f"{TAB}/messages", json={"text": "Hi", "agents": ["helper"]})
    assert refused(response) == (403, "forbidden")
    assert [(run.id, run.activity) for run in await client.list_runs()] == [("chat", "idle")]


async def test_a_hook_may_add_a_file(broker, chat):
    async def before_send(identity, send):
        send.files.append(File("text/plain", b"Terms"))

    async with hooked(broker, identify=importer, before_send=before_send) as web:
        await web.post(f"{RUN}/messages", json={"text": "Hi"})
    assert (await chat.state()).messages[0].parts[1].data == b"Terms"
