"""Tools that `add_tool` offers with a JSON Schema."""

import pytest

import runwire
from runwire import ToolCall
from tests.support.rounds import answer, calling
from tests.support.stage import until

SCHEMA = {
    "type": "object",
    "properties": {"count": {"$ref": "#/$defs/Count"}},
    "$defs": {"Count": {"type": "integer"}},
}


async def test_a_handler_plain_or_async_gets_the_calls_that_fit(worker, serve, client):
    async def read(call):
        return call.arguments

    worker.add_tool("files/read", read, parameters=SCHEMA)
    worker.add_tool("files.name", lambda call: call.name)
    calls = [ToolCall("files/read", {"count": 1}), ToolCall("files.name", {})]
    results = calling(worker, *calls, ToolCall("files/read", {"count": "1"}))
    await serve(worker)
    await answer(client)
    assert [result.output for result in results[:2]] == [{"count": 1}, "files.name"]
    assert results[2].output.endswith('not of type "integer" - at `$.count`.')


async def test_a_handler_may_give_the_result_itself(worker, serve, client, caplog):
    worker.add_tool("look", lambda call: call.finish("Not found", is_error=True))
    results = calling(worker, ToolCall("look", {}))
    await serve(worker)
    await answer(client)
    assert (results[0].output, results[0].is_error, caplog.text) == ("Not found", True, "")


async def test_a_model_sees_the_schema_and_an_approval_can_be_remembered_and_forgotten(worker, serve, client):
    worker.add_tool("a/b", lambda call: "ran", parameters=SCHEMA, description="Counts.", approval=True)

    @worker.agent
    async def helper(turn):
        (tool,) = await turn.tools()
        (result,) = await turn.call_tools([ToolCall(tool.name, {})])
        return f"{tool.description} {tool.parameters == SCHEMA} {result.output}"

    await serve(worker)
    run = await client.create_run(agents=["helper"])
    sent = await run.send("Go")
    (question,) = (await until(run, lambda state: state.questions)).questions
    await run.answer(question.id, True, remember=True)
    assert (await sent.result())[-1].text == "Counts. True ran"
    await run.forget_approval("a/b")
    assert not (await run.state()).allowed_tools


@pytest.mark.parametrize(
    "schema", [[], "{}", {"type": "string"}, {"required": True}, {"$ref": "#/missing"}, {"default": object()}]
)
def test_a_bad_schema_is_refused_at_once(worker, schema):
    with pytest.raises(runwire.RunwireError, match="parameters of the tool look"):
        worker.add_tool("look", print, parameters=schema)


def test_a_schema_that_refers_to_another_document_is_refused(worker, tmp_path):
    (tmp_path / "other.json").write_text("{}")
    with pytest.raises(runwire.RunwireError, match="only references within"):
        worker.add_tool("look", print, parameters={"$ref": (tmp_path / "other.json").as_uri()})


def test_a_schema_too_deep_for_the_broker_is_refused_at_once(worker):
    schema = {"type": "array"}  # gains a level, its `items`
    for _ in range(63):
        schema = {"not": schema}
    with pytest.raises(runwire.RunwireError, match=r"look.*max_json_depth"):
        worker.add_tool("look", print, parameters=schema)


def test_a_handler_that_cannot_be_called_is_refused_at_once(worker):
    with pytest.raises(TypeError, match="handler of the tool look"):
        worker.add_tool("look", SCHEMA)


def test_a_tool_that_would_make_the_heartbeat_too_large_is_refused_at_once(worker):
    worker.add_tool("first", print, description="a" * 3_000_000)
    with pytest.raises(runwire.RunwireError, match="With 'second'"):
        worker.add_tool("second", print, description="a" * 3_000_000)
