"""A server that answers in a `MESSAGES_SNAPSHOT`."""

import pytest

from runwire import Data, Reasoning, Text
from tests.client.adapters.ag_ui.scripts import (
    WHOLE,
    assistant,
    calls,
    contents,
    finished,
    interrupted,
    returns,
    says,
    snapshot,
)
from tests.client.adapters.conversation import answer, answering, results, said
from tests.client.adapters.model_server import event


def calling(name, content=None, id="c"):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}}
    return assistant(content, f"calls {name}", toolCalls=[call])


def result(content, id="c"):
    return {"id": f"result {content}", "role": "tool", "toolCallId": id, "content": content}


def renamed(messages):
    return [message | {"id": f"{message['id']}!"} for message in messages]


FORMS = {
    "whole": lambda sent, new: sent + new,
    "only the answer": lambda sent, new: new,
    "renamed": lambda sent, new: renamed(sent + new),
    "without ids": lambda sent, new: [each | {"id": None} for each in sent + new],
    "with one id": lambda sent, new: [each | {"id": "None"} for each in sent + new],
    "only the first id kept": lambda sent, new: sent[:1] + renamed(sent[1:]) + new,
}


@pytest.mark.parametrize("form", FORMS)
async def test_text_reasoning_and_calls_are_shown_once_and_a_workers_call_is_run(server, run, ran, form):
    def answering_with(*messages):
        return lambda request: [*[snapshot(*FORMS[form](request["messages"], [*messages]))] * 2, finished()]

    thought = {"id": "r", "role": "reasoning", "content": "Hmm."}
    parts = [{"type": "text", "text": "Do"}, {"type": "text", "text": "ne."}]
    first = answering_with(calling("own", "One."), result("Mine"), calling("files.read", "Two."))
    server.play(WHOLE, first, answering_with(thought, assistant(parts)))
    await answer(run, "Earlier")
    assert (await answer(run)).parts == (Reasoning("Hmm."), Text("Done."))
    chat = ["Earlier", "Half", "Hi", "One.", "Mine", "Two.", "x"]
    assert [message.text for message in (await run.state()).messages] == [*chat, "Done."]
    assert (contents(server.requests[2]), ran) == (chat, [1])


async def test_a_call_alone_is_an_answer_with_or_without_its_result(server, run):
    server.play([snapshot(calling("a"), result("Seen")), finished()], [snapshot(calling("b")), finished()])
    await answer(run)
    await answer(run)
    assert [(name, is_error) for name, _, is_error in await results(run)] == [("a", False), ("b", True)]


async def test_a_call_goes_before_text_that_was_streamed_and_a_renamed_one_is_not_shown_again(server, run):
    messages = calling("a", id="other"), result("A", "other"), calling("b", "And"), result("B")
    events = [calls("a", id="a"), returns("A", "a"), says("Done")]
    server.play([*events, snapshot(*messages, assistant("Done")), finished()])
    await answer(run)
    assert [message.text for message in (await run.state()).messages] == ["Hi", "", "A", "And", "B", "Done"]


async def test_text_that_was_streamed_as_one_message_is_not_repeated_as_two(server, run):
    messages = assistant("One."), calling("a", "Two."), result("A"), assistant("Done", "last")
    server.play([says("One. Two."), calls("a"), returns("A"), snapshot(*messages), finished()])
    assert await said(run) == "One. Two.Done"


@pytest.mark.parametrize(("stored", "text"), [(renamed, "Other"), (list, "Hi")])
async def test_what_a_server_had_stored_before_the_request_is_no_answer(server, run, ran, stored, text):
    def stored_first(request):
        return [snapshot(*stored(request["messages"][:-1])), says("New"), finished()]

    server.play([calls("look"), finished()], WHOLE, stored_first)
    await answer(run)
    assert (await said(run, text), len(ran)) == ("New", 1)


async def test_the_answer_to_a_reworded_message_is_what_follows_it(server, run):
    reworded = {"id": "u", "role": "user", "content": "[Redacted]"}
    server.play([snapshot(assistant("Old"), reworded, assistant("New", "n")), finished()])
    assert await said(run) == "New"


async def test_an_activity_is_one_part_that_changes_and_is_never_sent_back(server, run):
    def activity(type, **fields):
        return event(type=f"ACTIVITY_{type}", messageId="p", activityType="plan", **fields)

    def patch(op, path):
        return activity("DELTA", patch=[{"op": op, "path": path, "value": 2}])

    card = {"id": "k", "role": "activity", "activityType": "card", "content": {"a": 1}}
    changes = [patch("add", "/early"), activity("SNAPSHOT", content={"n": 1}), patch("replace", "/no")]
    later = [patch("replace", "/n"), activity("SNAPSHOT", content={}, replace=False), finished()]
    server.play([*changes, snapshot(card), interrupted()], later)
    await answering(run, "Hi", "Yes")
    _, shown = (await run.state()).messages
    assert shown.parts == (Data("plan", {"n": 2}, "p"), Data("card", {"a": 1}, "k"))
    assert contents(server.requests[1]) == ["Hi"]
