"""A real AG-UI server: pydantic-ai's, in front of a scripted chat-completions server."""

import json

import pytest
from openai import AsyncOpenAI
from pydantic_ai import Agent, BinaryContent, DeferredToolRequests, ModelRetry
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from structlog.testing import capture_logs

from runwire import File, ToolSpec
from runwire.adapters import ag_ui
from tests.client.adapters.ag_ui.scripts import run_on_screen
from tests.client.adapters.conversation import answer, failure, said
from tests.client.adapters.model_server import CALLED, fragment, says
from tests.interop.ag_ui_agent import app_of, hosted
from tests.support.sample_files import PNG, in_base64, png
from tests.support.stage import until

SCREEN = png(padding=160_000)


@pytest.fixture
async def chat_model(model):
    async with AsyncOpenAI(base_url=model.url, api_key="none", max_retries=0) as openai:
        yield OpenAIChatModel("m", provider=OpenAIProvider(openai_client=openai))


@pytest.fixture
async def run(chat_model, worker, serve, client):
    agent = Agent(chat_model, output_type=[str, DeferredToolRequests])

    @agent.output_validator
    async def is_not_three(output):
        if output == "3":
            raise ModelRetry("Not 3")
        return output

    @agent.tool_plain
    async def screenshot() -> BinaryContent:
        return BinaryContent(SCREEN, media_type="image/png")

    @agent.tool_plain(requires_approval=True)
    async def deploy() -> str:
        return "done"

    async with hosted(app_of(agent)) as url:
        ag_ui.offer(worker, url)
        await serve(worker)
        yield await client.create_run(agents=["assistant"])


async def test_a_chat_outgrows_its_model_and_goes_on(model, run):
    too_long = (400, "This model's maximum context length is 4000 tokens")
    model.play(lambda request: too_long if len(json.dumps(request)) > 16_000 else says("x" * 5000))
    for _ in range(7):
        assert len(await said(run)) == 5000
    assert "left out" in str(model.requests[-1])


async def test_an_image_that_the_model_refuses_becomes_a_note(model, run):
    model.play(lambda request: (400, "Invalid content") if "image_url" in str(request) else says("Hi"))
    assert await said(run, files=[File("image/png", PNG)]) == await said(run) == "Hi"
    assert "not shown" in str(model.requests[-1])


async def test_an_answer_that_a_validator_rejects_is_taken_back(model, run):
    model.play(says("3"), says("7"))
    assert await said(run) == "7"


async def test_a_tools_image_is_stored_as_a_file_and_the_model_gets_it_as_one_again(model, run):
    model.play([fragment(0, "c", "screenshot", "{}"), *CALLED], says("Seen"))
    await answer(run)
    result = await run.message((await run.state()).messages[2].id)
    assert (result.parts[1].data, len(result.text) < 100) == (SCREEN, True)
    await answer(run)
    request = json.dumps(model.requests[-1])
    assert request.count(in_base64(SCREEN)) == request.count("data:image/png;base64,") == 1


async def test_a_screen_runs_a_senders_tool_and_a_client_tool(model, chat_model, worker, serve, client):
    picks, locates = fragment(0, "a", "pick", '{"of":3}'), fragment(0, "b", "locate", "{}")
    model.play([picks, *CALLED], [locates, *CALLED], says("Fine"))
    worker.client_tool("locate", parameters={"type": "object"}, description="Find the user.")
    async with hosted(app_of(Agent(chat_model))) as url:
        ag_ui.offer(worker, url)
        await serve(worker)
        run = await client.create_run(agents=["assistant"])
        sent = await run.send("Hi", tools=[ToolSpec("pick", "Pick one.", {"type": "object"})])
        assert await run_on_screen(run, "red") == ("pick", {"of": 3})
        assert await run_on_screen(run, "Oslo") == ("locate", {})
        assert (await sent.result())[-1].text == "Fine"
    outputs = [message["content"] for message in model.requests[-1]["messages"] if message["role"] == "tool"]
    assert outputs == ["red", "Oslo"]


async def test_a_denials_note_reaches_the_model(model, run):
    model.play([fragment(0, "c", "deploy", "{}"), *CALLED], says("Fine"))
    sent = await run.send("Deploy")
    (question,) = (await until(run, lambda state: state.questions)).questions
    await run.answer(question.id, False, note="Not on a Friday")
    await sent.result()
    assert "Not on a Friday" in model.requests[-1]["messages"][-1]["content"]


async def test_the_words_of_a_response_that_is_no_stream_reach_the_log(worker, serve, client):
    app = Starlette(routes=[Route("/", JSONResponse({"error": "No credit"}), methods=["POST"])])
    async with hosted(app) as url:
        ag_ui.offer(worker, url)
        await serve(worker)
        with capture_logs() as logs:
            assert "not a stream" in await failure(await client.create_run(agents=["assistant"]))
    assert "No credit" in str(logs)
