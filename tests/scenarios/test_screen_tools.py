"""A tool that a screen runs is run at most once, and its call gets exactly one result."""

import asyncio

import pytest

import runwire
from runwire import Data, ToolCall, ToolSpec
from runwire.agents.call import hand_to_screen
from tests.support.rounds import calling
from tests.support.stage import refusal, until

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
SHOW = ToolCall("show", {"city": "Oslo"})
SENT = [ToolSpec("show", "Shows a city", CITY)]


async def started(client, **options):
    run = await client.create_run("run", agents=["helper"])
    return run, await run.send("Go", **options)


async def offered(run):
    state = await until(run, lambda state: any(call.client for call in state.calls))
    return next(call for call in state.calls if call.client)


async def test_of_two_screens_one_claims_a_call_and_it_alone_gives_the_result(
    site, broker, client, worker, serve
):
    worker.client_tool("show", parameters=CITY)
    worker.add_tool("look", lambda call: "seen")
    results = calling(worker, SHOW, ToolCall("look", {}))
    await serve(worker)
    run, sent = await started(client)
    call = await offered(run)
    assert (call.name, call.arguments, call.claimed) == ("show", {"city": "Oslo"}, False)
    assert (await refusal(run.finish_call(call.id, "early"))).code == "forbidden"

    async with site.connect(broker) as second:
        screens = [run, second.run("run")]
        won = await asyncio.gather(*(screen.claim_call(call.id) for screen in screens))
        assert sorted(won) == [False, True]
        winner, loser = screens if won[0] else screens[::-1]
        assert not await winner.claim_call(call.id)
        assert (await offered(run)).claimed
        assert (await refusal(loser.finish_call(call.id, "mine"))).code == "forbidden"
        await winner.finish_call(call.id, {"shown": True})
        await sent.result()
        for screen in screens:
            assert (await refusal(screen.finish_call(call.id, "again"))).code == "already_answered"
            assert not await screen.claim_call(call.id)
    assert [(each.output, each.is_error) for each in results] == [({"shown": True}, False), ("seen", False)]


async def test_a_turn_that_waits_for_a_screen_holds_no_slot(client, serve):
    worker = runwire.Worker(slots=1)
    worker.client_tool("show", parameters=CITY)
    calling(worker, SHOW)
    await serve(worker)
    for id in "ab":
        run = await client.create_run(id, agents=["helper"])
        await run.send("Go")
        await offered(run)


async def test_another_workers_tool_reaches_a_screen_with_its_own_timeout(client, worker, serve):
    other = runwire.Worker()
    other.client_tool("show", parameters=CITY, timeout_s=0.2)
    results = calling(worker, SHOW, tools=["show"])
    await serve(other)
    await serve(worker)
    _, sent = await started(client)
    await sent.result()
    assert results[0].output == "The call was not run: no screen took it on."


async def test_arguments_that_do_not_fit_never_reach_a_screen(client, worker, serve):
    worker.client_tool("show", parameters=CITY)
    results = calling(worker, ToolCall("show", {"city": 1}), ToolCall("show", '{"city": "Os'))
    await serve(worker)
    _, sent = await started(client)
    await sent.result()
    assert "do not fit" in results[0].output and "cut short" in results[1].output


async def test_large_arguments_are_left_out_of_a_view_and_never_shortened(client, worker, serve):
    arguments = {"city": "x" * 200_000}
    calling(worker, ToolCall("show", arguments), client_tools=True)
    await serve(worker)
    run, _ = await started(client, tools=SENT)
    call = await offered(run)
    assert call.arguments is None and (await run.message(call.id)).parts[0].arguments == arguments


@pytest.mark.parametrize("client_tools", [False, True])
async def test_a_senders_tools_reach_only_agents_that_take_them_and_shadow_none(
    client, worker, serve, client_tools
):
    worker.add_tool("pay", lambda call: "paid", description="The worker's")
    seen = []

    @worker.agent(client_tools=client_tools)
    async def helper(turn):
        seen.append({tool.name: tool.description for tool in await turn.tools()})
        seen.append([each.output for each in await turn.call_tools([ToolCall("pay", {}), SHOW])])
        yield "Done"

    await serve(worker)
    run, sent = await started(client, tools=[*SENT, ToolSpec("pay", "The sender's", {})])
    if client_tools:
        call = await offered(run)
        assert call.name == "show" and await run.claim_call(call.id)
        await run.finish_call(call.id, "shown")
    await sent.result()
    tools, (paid, shown) = seen
    assert tools == {"pay": "The worker's"} | ({"show": "Shows a city"} if client_tools else {})
    assert paid == "paid" and shown.startswith("shown" if client_tools else "There is no tool")


async def test_a_senders_tools_last_for_that_exchange_and_its_authors_regenerate(client, worker, serve):
    @worker.agent(client_tools=True)
    async def helper(turn):
        yield str(len(await turn.tools()))

    async def count(sending):
        return (await (await sending).result())[0].text

    await serve(worker)
    run = await client.create_run("run", agents=["helper"])
    assert await count(run.send("Go", tools=SENT, author="ann")) == "1"
    assert await count(run.regenerate(author="ann")) == "1"
    assert await count(run.regenerate(author="bob")) == "0"
    assert await count(run.send("Again", author="ann")) == "0"


async def test_tools_that_cannot_be_told_apart_or_are_too_large_are_refused(client):
    run = await client.create_run("run", agents=["helper"])
    for tools, code in [
        (SENT * 2, "invalid"),
        ([{"name": "show"}], "invalid"),
        ([ToolSpec("show", "x" * 70_000, {})], "too_large"),
    ]:
        assert (await refusal(run.send("Go", tools=tools))).code == code
    assert not (await run.state()).messages


async def test_a_reported_call_can_be_handed_to_a_screen(client, worker, serve):
    @worker.agent
    async def helper(turn):
        call = await turn.report_call(SHOW)
        assert (await refusal(client.run("run").claim_call(call.id))).code == "invalid"
        result = await hand_to_screen(call)
        yield f"{result.text}: {result.parts[1].data}"

    await serve(worker)
    run, sent = await started(client)
    call = await offered(run)
    assert call.arguments == SHOW.arguments and await run.claim_call(call.id)
    assert (await refusal(run.finish_call(call.id, "", files=[runwire.File("text/plain")]))).code == "invalid"
    await run.finish_call(call.id, "No map", is_error=True, files=[runwire.File("text/plain", b"log")])
    assert (await sent.result())[-1].text == "No map: b'log'"


async def test_a_users_data_and_annotations_reach_the_agent_also_after_an_edit_in_the_queue(run, puppet):
    data = (Data("selection", {"rows": [1, 2]}, "s"),)
    await run.send("First")
    first = await puppet.turn()
    queued = await run.send("Sum", mode="queue", data=data, annotations={"page": "/sheet"})
    await run.edit_pending(queued.id, "Sum these")
    await first.finish()
    turn = (await puppet.turn()).turn
    last = (await turn.history())[-1]
    assert (turn.data, last.parts, last.annotations) == (
        data,
        (runwire.Text("Sum these"), *data),
        {"page": "/sheet"},
    )
    assert runwire.to_openai([last]) == [{"role": "user", "content": "Sum these"}]
    copy = await run.fork()
    await copy.append([runwire.NewMessage("user", [runwire.Text("More"), *data])])
    assert [each.parts[1:] for each in (await copy.history())[-2:]] == [data, data]
