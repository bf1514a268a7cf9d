"""Which tools a worker offers for its MCP servers, and under which names."""

from runwire.agents.worker import tools_of
from tests.support.frames import eventually
from tests.support.stage import until


async def test_every_page_of_tools_is_offered_in_a_form_that_providers_take(program, caller):
    program.lists("a", "files.read", "with space")
    await caller.start(program.command)
    tools = await caller.tools()
    assert list(tools) == ["a", "files.read", "with space"]
    assert tools["a"].parameters == {"type": "object", "properties": {}}
    assert (await caller.call("with space")).output == "ran"


async def test_a_tool_whose_schema_is_not_valid_is_described_in_words_and_still_runs(program, caller):
    program.lists("echo", schema={"type": "object", "properties": {"id": {"$ref": "#/missing"}}})
    await caller.start(program.command)
    echo = (await caller.tools())["echo"]
    assert ("#/missing" in echo.description, echo.parameters["properties"]) == (True, {})
    assert (await caller.call("echo", id=1)).output == "ran"


async def test_tools_with_one_name_each_reach_their_own_server_and_need_the_approval(
    host, program, worker, caller
):
    worker.add_tool("notes_erase", lambda call: "the worker's")
    program.lists("erase")
    await caller.start(program.command, host.url, approval=["erase"])
    assert (await caller.call("notes_erase")).output == "the worker's"
    for name, output in [("erase", "ran"), ("notes_erase_2", "erased by notes")]:
        sent = await caller.send(name)
        (question,) = (await until(caller.run, lambda state: state.questions)).questions
        await caller.run.answer(question.id, True)
        assert (await caller.parts(sent))[0].output == output


async def test_a_change_that_the_server_announces_is_followed(host, worker, caller):
    await caller.start(host.url)
    await caller.call("swap")
    await eventually(lambda: "write_new" in tools_of(worker))
    assert "erase" not in await caller.tools()
    assert (await caller.call("write_new")).output == "new"


async def test_a_tool_that_goes_while_its_approval_is_open_is_not_run(program, worker, caller, client):
    await caller.start(program.command, approval=["echo"])
    sent = await caller.send("echo")
    (question,) = (await until(caller.run, lambda state: state.questions)).questions
    other = await client.create_run(agents=["caller"])
    await other.send("Go", metadata={"name": "announce", "arguments": {"tools": []}})
    await eventually(lambda: tools_of(worker)["echo"].withdrawn)
    await caller.run.answer(question.id, True)
    assert "no longer offered" in (await caller.parts(sent))[0].output
    assert program.calls == ["announce"]
