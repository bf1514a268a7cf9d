"""An agent's model is sent the same requests under runwire as when the agent runs alone."""

from dataclasses import replace
from datetime import date
from decimal import Decimal
from itertools import count

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent, ModelRetry, NativeOutput, PromptedOutput, ToolReturn
from pydantic_ai import messages as m
from pydantic_ai.capabilities import (
    AbstractCapability,
    Capability,
    CompactionResult,
    ProcessHistory,
)

from tests.client.adapters.conversation import said
from tests.client.adapters.model_server import says
from tests.client.adapters.pydantic_ai.models import calls, obedient, openai_model
from tests.support.sample_files import PDF, PNG, WAV

IMAGE = BinaryContent(PNG, media_type="image/png")
CHAT = ["Hi", "use look", "More", "use look look", "And", "Bye"]


class City(BaseModel):
    name: str


def look():
    return {"seen": [1, 2]}


async def ignore(_, events):
    async for _ in events:
        pass


@pytest.fixture
def compare(start, model):
    async def compare(make_agent, prompts, *script):
        """Hold both ways to the same requests, and give the run."""
        model.play(*script or [obedient])
        agent, history = make_agent(openai_model(model.url)), []
        for prompt in prompts:
            result = await agent.run(prompt, message_history=history, event_stream_handler=ignore)
            history = result.all_messages()
        alone, model.requests = model.requests, []

        model.play(*script or [obedient])
        run = await start(make_agent(openai_model(model.url)))
        for prompt in prompts:
            await said(run, prompt)
        for ours, theirs in zip(model.requests, alone, strict=True):
            assert ours.pop("messages") == theirs.pop("messages")
            assert ours == theirs
        return run

    return compare


async def test_tools_and_all_that_they_return(compare):
    def table():
        return [
            {"n": float("nan"), "day": date(2020, 1, 2), "sum": Decimal("1.50"), "city": City(name="Rome")}
        ]

    def odd():
        return {1: {2}, "bytes": b"\xff", "large": 2**60, "tiny": 1e-7, "text": "\0é"}

    def nothing():
        return None

    def picky():
        raise ModelRetry("Not now.")

    def photo():
        return IMAGE

    def album():
        return ["First", IMAGE, {"page": 2}, BinaryContent(PDF, media_type="application/pdf")]

    def report():
        sound = BinaryContent(WAV, media_type="audio/wav")
        return ToolReturn("Done.", content=["The chart:", IMAGE, sound], metadata=object())

    def link():
        return m.ImageUrl("https://files.test/a")

    tools = [look, table, odd, nothing, picky, photo, album, report, link]
    prompts = [
        "use look table",
        "use odd nothing",
        "use picky gone",
        "use photo",
        "use album report link",
        "Bye",
    ]
    await compare(lambda model: Agent(model, tools=tools, system_prompt="Be brief."), prompts)


async def test_a_call_with_broken_arguments(compare):
    script = calls("look", arguments='{"a":'), calls("look", arguments=""), says("Seen.")
    await compare(lambda model: Agent(model, tools=[look]), ["Look", "Bye"], *script)


@pytest.mark.parametrize("on_change", ["rewrite", "append"])
async def test_system_prompts_and_instructions_that_change(compare, on_change):
    def make_agent(model):
        agent, turns, requests = Agent(model, tools=[look], system_prompt="Be brief."), count(), count()
        agent.system_prompt(dynamic=True, on_change=on_change)(lambda: f"Turn {next(turns)}.")
        agent.instructions(name="count", on_change=on_change)(lambda: f"Request {next(requests)}.")
        return agent

    await compare(make_agent, CHAT[:3])


async def test_a_rejected_answer_and_one_that_a_validator_changes(compare):
    def make_agent(model):
        agent = Agent(model)

        @agent.output_validator
        def only_seven(text):
            if text != "7":
                raise ModelRetry("Higher.")
            return "Seven"

        return agent

    await compare(make_agent, ["Guess", "Again"], says("3"), says("7"))


@pytest.mark.parametrize(
    ("output_type", "script"),
    [
        (City, [says("Rome"), calls("final_result", text="Here.", arguments='{"name": "Rome"}')]),
        (City, [calls("final_result"), calls("look", "final_result", arguments='{"name": "Rome"}')]),
        (NativeOutput(City), [says("{}"), says('{"name": "Rome"}')]),
        (PromptedOutput(City), [says('```json\n{"name": "Rome"}\n```')]),
    ],
    ids=["tool", "tool beside a call", "native", "prompted"],
)
async def test_structured_output(compare, output_type, script):
    def make_agent(model):
        agent = Agent(model, output_type=output_type, system_prompt="Be brief.")
        agent.tool_plain(name="look")(lambda name: name)
        return agent

    run = await compare(make_agent, ["Where?", "And now?"], *script)
    assert (await run.state()).messages[-1].text == '{"name":"Rome"}'


async def test_a_capability_that_was_loaded_and_a_message_that_was_enqueued(compare):
    def remind(context):
        context.enqueue("One more thing.", priority="when_idle")

    def make_agent(model):
        eyes = Capability(
            id="eyes", description="To see.", instructions="Look.", tools=[look], defer_loading=True
        )
        agent = Agent(model, capabilities=[eyes])
        agent.tool(remind)
        return agent

    script = calls("load_capability", arguments='{"id": "eyes"}'), obedient
    await compare(make_agent, ["Load", "use look remind", "Bye"], *script)


def window():
    return ProcessHistory(lambda messages: messages[-3:])


def summarizer():
    numbers = count()

    def summarize(messages):
        if len(messages) < 6:
            return messages
        return [m.ModelRequest([m.UserPromptPart(f"Summary {next(numbers)}.")]), *messages[-2:]]

    return ProcessHistory(summarize)


def marker_of_old_results():
    def mark(messages):
        for part in (part for message in messages[:-3] for part in message.parts):
            if isinstance(part, m.ToolReturnPart):
                part.content = f"old {part.content}"
        return messages

    return ProcessHistory(mark)


def redactor():
    def redacted(part):
        return (
            replace(part, content=part.content.replace("More", "***"))
            if part.part_kind == "user-prompt"
            else part
        )

    return ProcessHistory(
        lambda messages: [replace(each, parts=[*map(redacted, each.parts)]) for each in messages]
    )


class Compactor(AbstractCapability):
    def __init__(self):
        self.numbers = count()

    async def before_model_request(self, ctx, request_context):
        if len(ctx.messages) > 6 and ctx.run_step == 1:
            ctx.request_compaction()
        return request_context

    async def compact_history(self, ctx, request):
        part = m.CompactionPart(f"Summary {next(self.numbers)}.")
        messages = [m.ModelRequest([request.messages[0].parts[0], part]), request.messages[-1]]
        return CompactionResult(messages=messages, part=part, handler="test")


@pytest.mark.parametrize("capability", [window, summarizer, marker_of_old_results, redactor, Compactor])
async def test_what_is_done_to_the_history_lasts(compare, capability):
    def make_agent(model):
        return Agent(model, tools=[look], system_prompt="Be brief.", capabilities=[capability()])

    await compare(make_agent, CHAT)
