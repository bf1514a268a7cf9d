"""The JavaScript `apply` and `visibleText` give the same results as the Python ones."""

import asyncio
import random
from contextlib import AsyncExitStack
from typing import get_args

import pytest

import runwire
from runwire_protocol import operations as ops
from runwire_protocol.events import AnyEvent, Resynced, Step
from runwire_protocol.limits import Limits
from runwire_protocol.plain_json import plain
from runwire_protocol.replicas.apply import FeedReplica, RunReplica, WorkspaceReplica
from runwire_protocol.state import Position
from tests.support.core import Core
from tests.support.puppet import idle

pytestmark = pytest.mark.needs("node")

TEXT_SAMPLES = [
    *(
        "word ",
        "é",
        "😀",
        "👩‍👩‍👧",
        "😀" * 150,
        "x" * 197,
        "\n",
        "\n",
        "\r\n",
        " ",
        "\t",
        "\x1c",
        "\x85",
        "\ufeff",
    ),
    *("`", "``", "~", "\n```", "\n```\n", "\n````", "\n~~~", "\n~~~\n", "\n```py\n", "scratch", "pad"),
    *("\n```scratchpad\n", "\n  ~~~ ScratchPad x\n", "\u2028"),
]
HIDES = [["scratchpad"], [], ["PY", "scratch"]]

REPLAY = """
function freeze(value) {
  if (value instanceof Object) Object.values(value).forEach(freeze);
  return Object.freeze(value);
}
let state;
for (const { step, expected, visible } of cases) {
  state = freeze(apply(state, freeze(step)));
  assert.deepEqual(state, expected);
  assert.deepEqual((state.messages ?? []).map((m) => hides.map((hide) => visibleText(m, { hide }))), visible);
}
"""


async def replay(js, steps, replica_type):
    """Apply the steps in Python and in Node, and require equal states and visible texts after each step."""
    cases = []
    for step in steps:
        if isinstance(step.events[0], Resynced):
            replica = replica_type(step.events[0].state)
        for event in step.events:
            replica.apply(event)
        state = replica.freeze(Position(step.epoch, step.seq))
        messages = getattr(state, "messages", ())
        visible = [[runwire.visible_text(message, hide=hide) for hide in HIDES] for message in messages]
        cases.append({"step": plain(step), "expected": plain(state), "visible": visible})
    await js(REPLAY, cases=cases, hides=HIDES)


@pytest.mark.parametrize("buffer_chars", [1, 7, 60, 700, 400_000])
async def test_any_prose_is_kept_cut_and_hidden_as_in_python(js, buffer_chars):
    for seed in range(0, 10, 2):
        dice = random.Random(f"{buffer_chars} {seed}")
        core = Core(limits=Limits(buffer_chars=buffer_chars, inline_bytes=1024))
        core.send()
        turn, kind = core.claim(), "text"
        for _ in range(100):
            if dice.random() < seed / 10:
                kind = "text" if kind == "reasoning" else "reasoning"
            if dice.random() < 0.03:
                value = "😀" * dice.choice([1, 500, 600])
                turn.do(ops.AddPart(runwire.Data("chart", value, id=dice.choice([None, "a", "a", "b"]))))
            turn.write("".join(dice.choices(TEXT_SAMPLES, k=dice.randint(1, 3))), kind)
        turn.finish()
        late = seed * 10  # a view may begin in the middle
        steps = [(Resynced(core.states[late]),), *core.steps[late + 1 :]]
        await replay(js, [Step("e", seq, events) for seq, events in enumerate(steps)], RunReplica)


@pytest.mark.settings(buffer_chars=20, snapshot_messages=4, inline_bytes=1024)
async def test_every_kind_of_event_changes_state_as_in_python(js, client, worker, serve):
    @worker.tool(approval=True)
    async def look(call: runwire.Call) -> dict:
        await call.progress("half")
        return {"found": [1.5, "😀"]}

    @worker.agent
    async def helper(turn):
        yield f"About {turn.text} 😀, at some length. "
        if turn.text == "hang":
            await asyncio.Event().wait()
        if turn.text == "work":
            yield runwire.File("image/png", data=b"\x89PNG")
            await turn.add_usage(input_tokens=3)
            yield runwire.Data("plan", "x" * 2000, id="plan")
            yield runwire.Data("plan", "y" * 1500, id="plan")
            for text in ('{"a": "', "😀" * 2000, "z" * 50, '"}'):
                before = view.state.call_drafts
                await turn.write_arguments("p", "look", text)
                await view.until(lambda s, before=before: s.call_drafts != before)
            await turn.call_tools([runwire.ToolCall("look", {}, "p")])
            yield runwire.Data("plan", "done", id="plan")
        if below := {"work": "a part", "a part": "a detail"}.get(turn.text):
            yield await (await turn.spawn("helper", below)).result()

    async def record(view):
        return [step async for step in view.steps()]

    await serve(worker)
    run, desk = await client.create_run("a", agents=["helper"]), client.workspace("desk")
    async with AsyncExitStack() as stack:
        watched = (run.watch(), desk.watch(), client.watch_runs())
        view, tabs, feed = [await stack.enter_async_context(each) for each in watched]
        recordings = [asyncio.create_task(record(each)) for each in watched]
        await client.create_run("b", agents=["helper"])
        await desk.save_layout({"one": "a", "two": None, "three": "b"})
        await desk.save_layout({"three": "b", "one": "a"})
        await run.update(title="Title", metadata={"a": 1}, labels={"team": "a"})
        sent = await run.send("work")
        await run.answer((await view.until(lambda s: s.questions)).questions[0].id, True, remember=True)
        await sent.result()
        await run.annotate((await view.until(idle)).messages[-1].id, {"vote": 1, "note": {"a": "😀"}})
        await client.run(view.state.children[0].run_id).delete()
        await view.until(lambda s: not s.children)
        for _ in range(2):
            last = await run.send("hang")
            await view.until(lambda s: s.messages[-1].status == "streaming")
        queued = await run.send("later", mode="queue")
        await run.edit_pending(queued.id, "much later")
        await run.stop()
        await run.recall(queued.id)
        edit = await run.send("again", replaces=last.id)
        [answer] = await edit.result()
        await run.select_version(last.id)
        for id in (answer.id, edit.id):  # the other version goes, so the count falls
            await run.delete_message(id)
        ids = await run.append([runwire.NewMessage("user", str(number)) for number in range(6)])
        for id in (ids[0], ids[-1]):  # the view holds only the second
            await run.annotate(id, {"vote": -1})
            await run.delete_message(id)
        await feed.until(lambda s: len(s.runs) >= 2)
        await run.delete()
        await feed.until(lambda s: [row.id for row in s.runs] == ["b"])
        await tabs.until(lambda s: not s.tabs[1].run_id)
        await recordings[0]
    recorded = await asyncio.gather(*recordings)

    happened = {type(event) for steps in recorded for step in steps for event in step.events}
    assert happened == set(get_args(AnyEvent))
    for steps, replica_type in zip(recorded, (RunReplica, WorkspaceReplica, FeedReplica), strict=True):
        await replay(js, steps, replica_type)


async def test_messages_that_a_step_or_a_snapshot_leaves_alone_keep_their_identity(js):
    core = Core()
    core.send()
    turn = core.claim()
    turn.write("One")
    before = core.state
    turn.write(" two")
    await js(
        """
        const first = apply(undefined, snapshot);
        for (const step of [delta, later]) {
          const { messages } = apply(first, step);
          assert.equal(messages[0], first.messages[0]);
          assert.equal(messages[1].text, "One two");
        }
        assert.equal(apply(first, delta).turns, first.turns);
        """,
        snapshot=plain(Step("e", 1, (Resynced(before),))),
        delta=plain(Step("e", 2, core.steps[-1])),
        later=plain(Step("e", 2, (Resynced(core.state),))),
    )
