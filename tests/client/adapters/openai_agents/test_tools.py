"""How the SDK's tools are shown, and what the model reads of them in later turns."""

import asyncio

import agents
from pydantic import BaseModel

from tests.client.adapters.conversation import answer, failure, results, said
from tests.client.adapters.model_server import HOLD
from tests.client.adapters.openai_agents.scripts import CLOSED, call
from tests.support.sample_files import PDF, PNG, in_base64
from tests.support.stage import until


@agents.function_tool
def look(at: str) -> str:
    return f"saw {at}"


async def test_reasoning_text_and_arguments_stream_and_a_stop_closes_the_request(api, model, start):
    api.play([*api.reply("So.", reasoning="Hmm", calls=[call("look", at="x")], ending=CLOSED), HOLD], "Yes.")
    run = await start(api.agent(tools=[look]))
    await run.send("Go")
    state = await until(run, lambda state: [draft.text for draft in state.call_drafts] == ['{"at": "x"}'])
    assert [(part.type, part.text) for part in state.messages[-1].parts] == [
        ("reasoning", "Hmm"),
        ("text", "So."),
    ]
    await run.stop()
    await model.hung_up.wait()
    assert await said(run) == "Yes."
    assert len(model.requests) == 2 and "So." in api.sent


async def test_a_send_in_mid_round_cancels_the_running_tool_and_keeps_the_finished_result(api, model, start):
    cancelled = asyncio.Event()

    @agents.function_tool
    async def slow() -> str:
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    api.play(api.reply(calls=[call("slow"), call("look", at="x")], reasoning="Both"), "Fine.")
    run = await start(api.agent(tools=[slow, look]))
    await run.send("Go")
    await until(run, lambda state: state.messages[-1].text == "saw x")
    assert await said(run, "Never mind") == "Fine."
    await cancelled.wait()
    assert len(model.requests) == 2 and "saw x" in api.sent


async def test_every_kind_of_failed_call_is_marked(chat, start):
    @agents.function_tool(failure_error_function=lambda context, error: "Try later")
    def worded() -> str:
        raise ValueError

    @agents.function_tool(timeout=0.01)
    async def late() -> str:
        await asyncio.Event().wait()

    calls = [
        call("worded"),
        call("late"),
        call("look", wrong=1),
        call("missing"),
        call("look", "fine", at="x"),
    ]
    chat.play(chat.reply(calls=calls), "Done.")
    config = agents.RunConfig(tool_not_found_behavior="return_error_to_model")
    run = await start(chat.agent(tools=[worded, late, look]), per_turn=lambda _: {"run_config": config})
    await said(run)
    assert sorted((name, is_error) for name, _, is_error in await results(run)) == [
        *[("late", True), ("look", False), ("look", True), ("missing", True), ("worded", True)]
    ]


async def test_an_unknown_tool_fails_one_turn_though_the_server_refuses_its_name(api, start):
    api.play(
        api.reply(calls=[call("files.read")]),
        lambda _: (400, "Bad") if '"files.read"' in api.sent else "Sorry.",
    )
    run = await start(api.agent())
    assert "ModelBehaviorError" in await failure(run)
    assert await said(run) == "Sorry."


async def test_a_tools_files_are_stored_and_sent_again_as_files(responses, model, start):
    @agents.function_tool
    def report():
        image = agents.ToolOutputImage(image_url=f"data:image/png;base64,{in_base64(PNG)}")
        return [image, agents.ToolOutputFileContent(file_data=in_base64(PDF), filename="a.pdf")]

    responses.play(responses.reply(calls=[call("report")]), "Here.")
    run = await start(responses.agent(tools=[report]))
    await said(run)
    result, *files = (await run.state()).messages[2].parts
    assert (result.output, [file.data for file in files]) == ("", [PNG, PDF])
    await said(run)
    assert [block["type"] for block in model.requests[-1]["input"][2]["output"]] == [
        "input_image",
        "input_file",
    ]


async def test_hosted_calls_are_shown_and_go_back_as_they_came(responses, model, start):
    search = {
        "type": "web_search_call",
        "id": "ws",
        "status": "completed",
        "action": {"type": "search", "query": "q"},
    }
    image = {"type": "image_generation_call", "id": "ig", "status": "completed", "result": in_base64(PNG)}
    cited = {
        "type": "url_citation",
        "url": "https://example.com",
        "title": "E",
        "start_index": 0,
        "end_index": 1,
    }
    responses.play(
        responses.reply("Found.", reasoning="Search", hosted=[search, image], annotations=[cited]), "Ok."
    )
    run = await start(responses.agent(tools=[agents.WebSearchTool()]))
    assert [part.type for part in (await answer(run)).parts] == ["file", "text", "source"]
    assert await results(run) == [
        ("web_search", "completed", False),
        ("image_generation", "completed", False),
    ]
    await said(run)
    _, reasoning, *hosted, message, _ = model.requests[-1]["input"]
    assert (reasoning["encrypted_content"], hosted, message["id"]) == ("sealed1", [search, image], "msg_1")


async def test_a_custom_tools_call_goes_back_as_it_came(responses, model, start):
    raw = {"type": "custom_tool_call", "id": "ct", "call_id": "c1", "name": "sql", "input": "select 1"}
    responses.play(responses.reply(hosted=[raw]), "One.")
    run = await start(responses.agent(tools=[agents.CustomTool("sql", "Runs SQL", lambda _, text: "1")]))
    await said(run)
    await said(run)
    assert model.requests[2]["input"][:3] == model.requests[1]["input"]


async def test_an_agent_as_a_tool_is_one_call_and_its_tokens_count(chat, model, start):
    model.play(chat.reply(calls=[call("spanish", input="Hello")]), chat.reply("Hola"), chat.reply("Done."))
    tool = chat.agent("Spanish").as_tool("spanish", "Translates", on_stream=lambda _: None)
    run = await start(chat.agent(tools=[tool]))
    assert await said(run) == "Done."
    assert await results(run) == [("spanish", "Hola", False)]
    assert (await run.state()).usage.input_tokens == 30


async def test_the_result_of_stop_on_first_tool_is_the_answer(api, start):
    api.play(api.reply(calls=[call("look", at="x")]), "Next.")
    run = await start(api.agent(tools=[look], tool_use_behavior="stop_on_first_tool"))
    assert [await said(run), await said(run)] == ["saw x", "Next."]


async def test_calls_with_one_id_in_several_turns_stay_apart(api, model, start):
    api.play(api.reply(calls=[call("look", at="x")]), "One.", api.reply(calls=[call("look", at="y")]), "Two.")
    run = await start(api.agent(tools=[look]))
    assert [await said(run), await said(run), await said(run)] == ["One.", "Two.", "Two."]
    assert len(model.requests) == 5 and api.sent.index("saw x") < api.sent.index("saw y")


async def test_structured_output_is_json_and_a_handlers_output_replaces_an_invalid_one(chat, start):
    class Count(BaseModel):
        n: int

    chat.play('{"n": 7}', "seven")
    handlers = {"invalid_final_output": lambda _: Count(n=0)}
    run = await start(chat.agent(output_type=Count), per_turn=lambda _: {"error_handlers": handlers})
    assert [await said(run), await said(run)] == ['{"n": 7}', '{"n":0}']


async def test_max_turns_fails_the_turn_and_keeps_its_rounds(chat, start):
    chat.play(chat.reply(calls=[call("look", "a", at="x")]), chat.reply(calls=[call("look", "b", at="y")]))
    run = await start(chat.agent(tools=[look]), per_turn=lambda _: {"max_turns": 2})
    assert "max_turns" in await failure(run)
    assert await results(run) == [("look", "saw x", False), ("look", "saw y", False)]
    assert (await run.state()).usage.input_tokens == 20
