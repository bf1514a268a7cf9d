"""Tools that a page runs: once, on one screen, whichever client the page has."""

import asyncio
import json
import re

import pytest

from runwire import File, ToolCall, ToolSpec
from runwire.agents.call import hand_to_screen
from runwire_broker.gateway.front_ends.ag_ui import streams
from tests.broker.gateway.front_ends.ag_ui.conftest import LINES
from tests.support.needs import ROOT
from tests.support.stage import until
from tests.web.client.npm import PACKAGE

pytestmark = pytest.mark.needs("node")
LOCATE = ToolCall("locate", {"exact": True}, "p")
CALL = 'call: locate {"exact":true}'
HOLD = "page.locate = () => (held = gate())"
RUNNING = "await page.until(() => page.ran.length)"


def call(played, *calls):
    return asyncio.create_task(played.turn.call_tools(list(calls)))


async def test_of_three_screens_the_one_that_asked_runs_the_tool(node, ask, shown, monkeypatch):
    monkeypatch.setattr(streams, "HEAD_START_S", 1)
    played = await ask("Go")
    assert "locate" in [tool.name for tool in await played.turn.tools()]
    await played.write("Looking")
    await node(f"{HOLD}; second = await load(); await second.until('assistant: Looking')")
    await played.turn.write_arguments("p", "locate", '{"exact":true}')
    await node("await page.until(line)", line='call: locate {"exact":true')
    calling = call(played, LOCATE)
    await node(f"""
        {RUNNING};
        late = await load({{ hasTool: false }});
        await late.until("assistant: Looking");
        assert.deepEqual(late.lines(), ["user: Go", "assistant: Looking"]);
        held.open("Oslo");
    """)
    await played.finish((await calling)[0].output)
    lines = ["user: Go", "assistant: Looking", CALL, "tool: Oslo", "assistant: Oslo"]
    assert (
        await shown() == await node("return second.settled()") == await node("return late.settled()") == lines
    )
    assert await node("return [page.ran, second.ran]") == [[{"exact": True}], []]
    cues = "[page, second, late].map(({ events }) => events.filter((e) => e.type === 'TOOL_CALL_END').length)"
    assert await node(f"return {cues}") == [1, 0, 0]


async def test_a_page_that_was_loaded_mid_answer_runs_the_tool_if_it_has_it(node, stage, client):
    run = await client.create_run("chat", agents=["helper"])
    await run.send("Go", tools=[ToolSpec("locate", "", {})])
    played = await stage.turn("Go")
    await played.write("Looking")
    calling = call(played, LOCATE)
    await until(run, lambda state: state.calls)
    await node("without = await load({ hasTool: false }); await without.until('assistant: Looking')")
    assert not (await run.state()).calls[0].claimed
    await node("page = await load()")
    await played.finish((await calling)[0].output)
    await node("await page.until('assistant: Oslo'); await page.settled()")
    assert await node("return without.settled()") == await node("return page.lines()")


async def test_a_page_keeps_its_call_when_it_connects_and_gives_it_up_when_it_is_unloaded(node, ask):
    await node(f"await (page = await load()).settled(); {HOLD}")
    played = await ask("Go")
    calling = call(played, LOCATE)
    await node(f"{RUNNING}; page.requests = []; page.connect()")
    assert await node("return page.settled()") == ["user: Go", CALL]
    await node("second = await load(); await second.until('user: Go'); page.unload()")
    (result,) = await calling
    assert (result.is_error, "page was closed" in result.output) == (True, True)
    await played.finish("Sorry")
    assert (await node("return second.settled()"))[1:] == [CALL, f"tool: {result.output}", "assistant: Sorry"]
    assert await node("return [page.ran.length, second.ran.length]") == [1, 0]


async def test_one_round_can_have_two_calls_for_the_page_and_an_approval(node, ask, shown):
    await node("page.locate = ({ n }) => n ? [{ type: 'text', text: 'Rome' }] : 'Oslo'")
    played = await ask("Go")
    calling = call(played, ToolCall("locate", {"n": 0}), ToolCall("risky", {}), ToolCall("locate", {"n": 1}))
    await node("await page.settled(); page.answer({ approved: true })")
    assert [result.output for result in await calling] == ["Oslo", "done", "Rome"]
    await played.finish("End")
    assert (await shown())[-4:] == ["tool: Oslo", "tool: done", "tool: Rome", "assistant: End"]
    assert await node("return page.ran") == [{"n": 0}, {"n": 1}]


async def test_a_result_can_have_an_image(node, ask):
    image = {"type": "image", "source": {"type": "data", "value": "AAEC", "mimeType": "image/png"}}
    await node("page.locate = () => [{ type: 'text', text: 'Map' }, image]", image=image)
    played = await ask("Go")
    await call(played, LOCATE)
    result, file = (await played.turn.history())[-1].parts
    assert (result.output, file) == ("Map", File("image/png", b"\0\1\2"))
    await played.finish()
    await node("await page.settled()")


async def test_an_error_that_comes_with_the_next_message_is_kept(node, ask, shown):
    await node("page.locate = () => { throw new Error('No signal') }")
    calling = call(await ask("Go"), LOCATE)
    await node("await page.settled()")
    played = await ask("Never mind")
    result = (await played.turn.history())[-2].parts[0]
    assert (result.output, result.is_error) == ("No signal", True)
    await played.finish("Fine")
    assert await shown() == ["user: Go", CALL, "tool: No signal", "user: Never mind", "assistant: Fine"]
    calling.cancel()


async def test_a_reported_call_that_is_handed_to_the_screen_after_a_question_runs(node, ask, shown):
    played = await ask("Go")
    await played.write("Looking")
    reported = await played.turn.report_call(LOCATE)
    asking = asyncio.create_task(played.turn.ask("May I?"))
    assert await node("return page.settled()") == ["user: Go", "assistant: Looking"]
    await node("page.answer('Yes')")
    await asking
    await played.finish((await hand_to_screen(reported)).text)
    assert (await shown())[2:] == [CALL, "tool: Oslo", "assistant: Oslo"]


async def test_tools_that_a_send_cannot_carry_are_left_out(web, stage):
    deep = {}
    for _ in range(100):
        deep = {"a": deep}
    odd = [None, 7, {}, {"name": ""}, {"name": "x" * 300}, {"name": "list", "parameters": [1]}]
    odd += [{"name": "large", "description": "x" * 70_000}, {"name": "deep", "parameters": deep}]
    odd += [{"name": "huge", "parameters": {"maximum": 10**30}}]
    good = [
        {"name": "my tool é"},
        {"name": "bare", "description": None, "parameters": True},
        {"name": "my tool é"},
    ]
    many = [{"name": f"t{n}"} for n in range(200)]
    message = {"id": "u", "role": "user", "content": "Go", "metadata": {"deep": deep, "huge": 10**30}}
    body = {"threadId": "chat", "runId": "r", "messages": [message], "tools": odd + good + many}
    async with web.stream("POST", "/ag-ui/helper", json=body) as response:
        assert response.status_code == 200, await response.aread()
        started = json.loads((await anext(response.aiter_lines())).removeprefix("data:"))
        names = [tool.name for tool in await (await stage.turn("Go")).turn.tools()]
    assert names[:-2] == ["my tool é", "bare", *(f"t{n}" for n in range(126))]
    left_out = started["metadata"]["runwire"]["leftOut"]
    assert left_out["tools"][2:] == ["list", "large", "deep", "huge", "t126", "t127", "t128", "t129"]
    assert left_out["metadata"] == ["deep", "huge"]


@pytest.mark.parametrize("front", ["@ag-ui/client"])
async def test_the_how_to_runs_a_tool(node, stage, http, tmp_path):
    chat, tools = re.findall(r"```js\n(.*?)```", (ROOT / "docs/how-to/ag-ui.md").read_text(), re.DOTALL)
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules/runwire").symlink_to(ROOT / PACKAGE)
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "chat.js").write_text(chat.replace("http://127.0.0.1:7480", http))
    (tmp_path / "tools.js").write_text(tools)
    await node(
        """
        const { load, run } = await import(`${folder}/tools.js`);
        ({ agent } = await import(`${folder}/chat.js`));
        await load();
        agent.addMessage({ id: "u", role: "user", content: "Go" });
        running = run();
        """,
        folder=tmp_path.as_uri(),
    )
    played = await stage.turn("Go")
    await played.finish((await call(played, LOCATE))[0].output)
    assert await node("await running; return agent.messages.at(-1).content") == "Oslo"


async def test_a_page_that_connects_with_a_result_gives_it_and_does_not_run_the_call_again(node, ask, shown):
    await node("await (page = await load()).settled(); page.locate = () => { throw new Error('No signal') }")
    played = await ask("Go")
    calling = call(played, LOCATE)
    await node("await page.settled(); page.connect()")
    (result,) = await asyncio.wait_for(calling, 10)
    assert (result.is_error, "No signal" in result.output) == (True, True)
    await played.finish("Sorry")
    assert (await shown())[-1] == "assistant: Sorry"
    assert await node("return page.ran.length") == 1


@pytest.mark.parametrize("front", LINES)
@pytest.mark.parametrize("is_reported", [False, True])
async def test_the_page_that_asked_gets_a_workers_tool_that_it_did_not_name(node, ask, shown, is_reported):
    await node("await (page = await load({ hasTool: false })).settled()")
    played = await ask("Go")
    await played.write("Hm")
    await node("await page.until('assistant: Hm')")
    pick = ToolCall("pick", {"of": 3})
    if is_reported:
        reported = await played.turn.report_call(pick)
        await node("await page.until(line)", line='call: pick {"of":3}')
        calling = asyncio.create_task(hand_to_screen(reported))
    else:
        calling = call(played, pick)
    assert await node("return page.settled()") == ["user: Go", "assistant: Hm", 'call: pick {"of":3}']
    await node("""
        assert.equal(page.events.filter(({ type }) => type === "TOOL_CALL_END").length, 1);
        page.agent.addMessage({ id: "t", role: "tool", toolCallId: page.taken[0].id, content: "Red" });
        page.run();
    """)
    await calling
    await played.finish("Fine")
    assert (await shown())[3:] == ["tool: Red", "assistant: Fine"]


async def test_the_request_of_a_page_that_leaves_claims_no_later_call(node, ask, client):
    await node(f"await (page = await load()).settled(); {HOLD}")
    played = await ask("Go")
    calling = call(played, LOCATE)
    await node(f"{RUNNING}; page.unload()")
    await calling
    calling = call(played, LOCATE)
    await until(client.run("chat"), lambda state: state.calls)
    await node("page = await load()")
    await played.finish((await asyncio.wait_for(calling, 10))[0].output)
    await node("await page.until('assistant: Oslo'); await page.settled()")
