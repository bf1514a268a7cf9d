"""Talking to an adapted agent, as its tests do."""

import pytest

import runwire
from tests.support.stage import until


async def answer(run, text="Hi", **options):
    return (await (await run.send(text, **options)).result())[-1]


async def said(run, text="Hi", **options):
    return "".join(message.text for message in await (await run.send(text, **options)).result())


async def failure(run, text="Hi", **options):
    with pytest.raises(runwire.TurnEnded) as ended:
        await said(run, text, **options)
    assert ended.value.reason == "agent_failed"
    return ended.value.error


async def hold(run):
    await run.send("hold")
    await until(run, lambda state: state.messages[-1].text == "Before. ")


async def answering(run, text, *values):
    """Send, and answer that many open questions. Gives them, and what was said."""
    sent = await run.send(text)
    questions = (await until(run, lambda state: len(state.questions) == len(values))).questions
    for question, value in zip(questions, values, strict=True):
        await run.answer(question.id, value)
    return questions, "".join(message.text for message in await sent.result())


async def results(run):
    parts = [part for message in (await run.state()).messages for part in message.parts]
    return [(part.name, part.output, part.is_error) for part in parts if part.type == "tool_result"]


def as_history(new_messages):
    """`NewMessage`s as the `Message`s that they would become, without a broker."""
    return [
        runwire.Message(str(number), new.role, tuple(new.content), author=new.author)
        for number, new in enumerate(new_messages)
    ]
