"""An ACP program's requests for permission, as a person sees and answers them."""

import json

import pytest

from runwire.adapters.acp import prompt_relay
from tests.client.adapters.conversation import answer, results
from tests.support.stage import until

KINDS = ["allow_always", "allow_once", "reject_once"]
DIFF = {"type": "diff", "path": "/a.py", "oldText": "old\n", "newText": "new\n"}
SHOWN = {"path": "/a.py", "old_text": "old\n", "new_text": "new\n"}


@pytest.fixture
def run(run, monkeypatch):
    monkeypatch.setattr(prompt_relay, "HOLD_S", 60)
    return run


@pytest.fixture
def processes(tmp_path):
    """How many have been started."""
    return lambda: (tmp_path / "heard.jsonl").read_text().count('"initialize"')


def permit(*earlier, kinds=KINDS, **call):
    return f"permit {json.dumps([earlier, {'kinds': kinds, **call}])}"


async def decide(run, text, value=True, **options):
    """The question that a send brings, and the kind of option that its answer gives the program."""
    sent = await run.send(text)
    (question,) = (await until(run, lambda state: state.questions)).questions
    await run.answer(question.id, value, **options)
    return question, (await sent.result())[-1].text


@pytest.mark.parametrize("status", ["pending", "in_progress"])
@pytest.mark.parametrize(("first", "then"), [({"content": [DIFF]}, {}), ({}, {"content": [DIFF]})])
async def test_a_diff_is_on_the_approval_whichever_message_brought_it(run, status, first, then):
    start = {"sessionUpdate": "tool_call", "title": "Edit", "status": status, "rawInput": {"path": "/a.py"}}
    question, _ = await decide(run, permit(start | first, **then))
    assert question.data == {"diffs": [SHOWN], "always_allow": "allow_always"}
    assert question.call.arguments == {"input": {"path": "/a.py"}, "diffs": [SHOWN]}
    assert [failed for *_, failed in await results(run)] == [False]


async def test_a_call_that_was_shown_without_its_diff_is_shown_again(run):
    start = {"sessionUpdate": "tool_call", "title": "Edit", "name": "edit", "rawInput": {"path": "/a.py"}}
    words = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "May I?"}}
    question, _ = await decide(run, permit(start, words, content=[DIFF]))
    assert question.call.arguments["diffs"] == [SHOWN]
    assert [failed for *_, failed in await results(run)] == [True, False]


async def test_a_change_to_a_large_file_is_shown_with_the_lines_around_it(run):
    old = "".join(f"line {number}\n" for number in range(10_000))
    diff = DIFF | {"oldText": old, "newText": old.replace("line 5000\n", "changed\n")}
    question, _ = await decide(run, permit(title="Edit", content=[diff]))
    (shown,) = question.data["diffs"]
    assert shown["new_text"] == shown["old_text"].replace("line 5000\n", "changed\n")
    assert shown["old_text"].splitlines() == [
        "… 4,997 unchanged lines",
        *(f"line {number}" for number in range(4997, 5004)),
        "… 4,996 unchanged lines",
    ]


async def test_a_change_too_large_for_a_question_is_whole_in_the_calls_arguments(run):
    diff = {"type": "diff", "path": "/a.py", "newText": "x" * 100_000}
    question, chosen = await decide(run, permit(name="write", rawInput={}, content=[diff]))
    assert ("diffs" in question.data, chosen) == (False, "allow_once")
    (message,) = [message for message in (await run.state()).messages if question.call in message.parts]
    whole = await run.message(message.id)
    assert whole.parts[-1].arguments["diffs"][0]["new_text"] == diff["newText"]


@pytest.mark.parametrize(
    ("kinds", "value", "remember", "chosen"),
    [
        (KINDS, True, False, "allow_once"),
        (KINDS, False, False, "reject_once"),
        (KINDS, True, True, "allow_always"),
        (["allow_once", "reject_always"], True, True, "allow_once"),
        (["allow_once", "reject_always"], False, False, "cancelled"),
        (["allow_always", *KINDS], True, True, "allow_once"),
    ],
)
async def test_the_program_gets_no_more_than_the_person_chose(run, kinds, value, remember, chosen):
    assert (await decide(run, permit(name="shell", kinds=kinds), value, remember=remember))[1] == chosen


async def test_a_remembered_tool_is_allowed_once_each_time_without_a_question(run):
    await decide(run, permit(name="shell", rawInput={"command": "ls"}), remember=True)
    assert (await answer(run, permit(name="shell", rawInput={"command": "pwd"}))).text == "allow_once"


@pytest.mark.parametrize(
    ("allowed", "other"),
    [
        ({"title": "List", "rawInput": {"command": "ls"}}, {"rawInput": {"command": "rm"}}),
        ({"title": "Edit", "rawInput": {}, "content": [DIFF]}, {"content": [DIFF | {"newText": ""}]}),
        ({"title": "x" * 300}, {"title": "x" * 300 + "; rm"}),
        ({"name": "x" * 300}, {"name": "x" * 301}),
        ({"rawInput": {"command": "ls"}}, {"rawInput": {"command": "rm"}}),
    ],
    ids=["arguments", "diff", "long title", "long name", "no title"],
)
async def test_always_for_a_call_without_a_tools_name_covers_only_the_same_call(run, allowed, other):
    await decide(run, permit(**allowed), remember=True)
    assert (await answer(run, permit(**allowed))).text == "allow_once"
    assert (await decide(run, permit(**allowed | other), False))[1] == "reject_once"


async def test_a_process_with_a_grant_serves_only_until_that_is_forgotten(run, processes):
    await decide(run, permit(name="shell"), remember=True)
    await answer(run)
    assert processes() == 1
    await run.forget_approval("shell")
    await answer(run)
    await answer(run)
    assert processes() == 2


async def test_a_process_with_a_grant_serves_no_other_author(run, processes):
    await decide(run, permit(name="shell"), remember=True)
    await answer(run, author="bo")
    assert processes() == 2


@pytest.mark.parametrize("call", [{"kinds": ["allow_always", "reject_once"]}, {"kind": "switch_mode"}])
async def test_a_choice_among_options_shows_the_call_and_grants_for_one_turn(run, processes, call):
    text = permit(name="edit", rawInput={"path": "/a.py"}, content=[DIFF], **call)
    question, chosen = await decide(run, text, "allow_always")
    assert (question.prompt, chosen) == ("Run edit?", "allow_always")
    assert question.data == {"arguments": {"path": "/a.py"}, "diffs": [SHOWN]}
    await answer(run)
    assert processes() == 2


async def test_a_choice_is_put_also_when_the_arguments_are_too_large_for_it(run):
    text = permit(name="edit", rawInput={"text": "x" * 100_000}, content=[DIFF], kinds=["reject_once"])
    question, _ = await decide(run, text, "reject_once")
    assert question.data["diffs"] == [SHOWN]
    assert "See the call" in question.data["arguments"]


async def test_options_with_one_label_are_told_apart(run):
    text = permit(name="shell", kinds=["reject_once", "allow_always"], label="OK")
    question, chosen = await decide(run, text, "OK (reject_once, 1)")
    assert (len(question.choices), chosen) == (2, "reject_once")
