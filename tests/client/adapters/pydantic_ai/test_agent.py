"""A pydantic-ai agent as a runwire agent."""

from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    CallDeferred,
    ModelResponse,
    ModelRetry,
    RunContext,
    TextPart,
    UsageLimits,
)
from pydantic_ai.capabilities import ProcessEventStream
from pydantic_ai.models.function import DeltaThinkingPart, DeltaToolCall, FunctionModel

import runwire
from tests.client.adapters.conversation import answering, failure, results, said
from tests.client.adapters.pydantic_ai.models import playing
from tests.support.sample_files import PNG
from tests.support.stage import until


async def test_reasoning_is_shown_and_comes_back_with_its_signature(start):
    thinking = [
        {0: DeltaThinkingPart(content="Hm")},
        {0: DeltaThinkingPart(content="m.")},
        {0: DeltaThinkingPart(signature="s")},
    ]
    model, given = playing([*thinking, "Yes."], ["No."])
    run = await start(Agent(model))
    (answer,) = await (await run.send("Hi")).result()
    assert answer.parts == (runwire.Reasoning("Hmm."), runwire.Text("Yes."))
    await said(run)
    assert (given[1].content, given[1].signature, given[1].provider_name) == ("Hmm.", "s", "function")


async def test_the_system_prompt_deps_and_the_agents_own_handler_hold_in_every_turn(start):
    (model, given), heard = playing(["One."], ["Two."]), []

    async def listen(_, events):
        heard.extend([e.part.content async for e in events if e.event_kind == "part_end"])

    async def per_turn(turn):
        return {"deps": turn.author}

    agent = Agent(model, capabilities=[ProcessEventStream(listen)])
    agent.system_prompt(lambda context: f"Help {context.deps} with {context.prompt}.")
    run = await start(agent, per_turn=per_turn)
    await said(run, "a", author="ann")
    await said(run, "b", author="bo")
    assert [part.content for part in given] == ["Help bo with b.", "a", "One.", "b"]
    assert heard == ["One.", "Two."]


async def test_files_reach_the_model_and_a_link_is_only_named(start):
    model, given = playing(["Seen."])
    files = [runwire.File("image/png", PNG), runwire.File("image/png", url="https://files.test/a.png")]
    await said(await start(Agent(model)), "Look", files=files)
    text, image, link = given[0].content
    assert (text, image.data, image.media_type) == ("Look", PNG, "image/png")
    assert link.startswith("[A file that is not shown")


async def test_structured_output_is_the_answer_as_json(start):
    class City(BaseModel):
        name: str

    run = await start(Agent("test", output_type=City))
    assert await said(run) == '{"name":"a"}'
    assert await results(run) == []


async def test_calls_of_one_response_are_approved_apart_and_a_retry_is_an_error_result(start):
    calls = [
        DeltaToolCall("rm", '{"path": "a"}'),
        DeltaToolCall("rm", '{"path": "b"}'),
        DeltaToolCall("ls", ""),
    ]
    (model, given), removed = playing([dict(enumerate(calls))], ["Done."], ["Again."]), []
    agent = Agent(model)

    @agent.tool_plain(requires_approval=True)
    def rm(path: str):
        removed.append(path)

    @agent.tool_plain
    def ls():
        raise ModelRetry("No such folder.")

    run = await start(agent)
    await answering(run, "Tidy", False, True)
    assert removed == ["b"]
    assert ("ls", "No such folder.", True) in await results(run)
    await said(run)
    returns = [part.outcome for part in given if part.part_kind == "tool-return"]
    assert sorted(returns) == ["denied", "retried", "success"]


async def test_a_deferred_tool_and_a_usage_limit_fail_the_turn_with_a_reason(start):
    def later():
        raise CallDeferred

    def per_turn(turn):
        return {"usage_limits": UsageLimits(request_limit=int(turn.text))}

    run = await start(Agent("test", tools=[later]), per_turn=per_turn)
    assert "The tool later is deferred" in await failure(run, "5")
    assert "usage_limits" in await failure(run, "0")


async def test_a_denials_note_reaches_the_model_in_the_same_turn(start):
    model, given = playing([{0: DeltaToolCall("rm", "{}")}], ["I will not."])
    agent = Agent(model)
    agent.tool_plain(name="rm", requires_approval=True)(lambda: "Removed")
    run = await start(agent)
    sent = await run.send("Tidy")
    (question,) = (await until(run, lambda state: state.questions)).questions
    await run.answer(question.id, False, note="Archive it instead.")
    await sent.result()
    assert "Archive it instead." in given[-1].content


async def test_a_model_that_cannot_stream_answers_all_the_same(start):
    run = await start(Agent(FunctionModel(lambda messages, _: ModelResponse([TextPart(f"{len(messages)}")]))))
    assert [await said(run), await said(run)] == ["1", "3"]


async def test_an_approval_can_be_remembered_only_for_a_tool_that_always_asks(start):
    model, _ = playing([{0: DeltaToolCall("always", "{}"), 1: DeltaToolCall("sometimes", "{}")}], ["Done."])
    agent = Agent(model)
    agent.tool_plain(lambda: "ran", name="always", requires_approval=True)

    @agent.tool
    def sometimes(context: RunContext) -> str:
        if not context.tool_call_approved:
            raise ApprovalRequired
        return "ran"

    questions, _ = await answering(await start(agent), "Hi", True, True)
    assert {each.call.name: each.rememberable for each in questions} == {"always": True, "sometimes": False}
