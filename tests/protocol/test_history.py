import pytest

from runwire_protocol.content.parts import Reasoning, Text, ToolCall, ToolResult
from runwire_protocol.messages.history import history_for_agent
from runwire_protocol.state import Message

USER = Message("user", "user", (Text("Hello"),))
CALL = ToolCall("look", {"at": 1}, "call_0", "c1", provider_data={"signature": "s"})
OTHER_CALL = ToolCall("look", {}, "call_0", "c2")


def answer(*parts, agent="me", status="complete"):
    return Message("answer", "assistant", parts, status, agent)


def result(call):
    return Message(f"of-{call.id}", "tool", (ToolResult(call.name, call.provider_id, "ok", call_id=call.id),))


def test_results_follow_their_calls_at_once_in_call_order_and_signatures_are_unchanged():
    asked = answer(Reasoning("Hmm", provider_data="signed"), Text("Looking"), CALL, OTHER_CALL)
    history = history_for_agent([asked, USER, result(OTHER_CALL), result(CALL)], "me")
    assert history == [asked, result(CALL), result(OTHER_CALL), USER]


def test_a_call_without_a_result_and_a_result_without_a_call_are_left_out():
    assert history_for_agent([answer(Text("Looking"), CALL), result(OTHER_CALL)], "me") == [
        answer(Text("Looking"))
    ]


@pytest.mark.parametrize(
    "unfit",
    [
        answer(),
        answer(Text(" \n")),
        answer(Reasoning("Hmm"), status="partial"),
        answer(Reasoning("Hmm"), CALL),
        answer(Text("So f"), status="streaming"),
        answer(Text("So f"), status="streaming", agent="other"),
        answer(Reasoning("Hmm"), agent="other"),
    ],
)
def test_no_answer_is_empty_unfinished_or_reasoning_alone(unfit):
    assert history_for_agent([USER, unfit], "me") == [USER]


def test_blank_text_before_calls_is_left_out_unless_it_is_signed():
    signed = Text("", provider_data="signed")
    assert history_for_agent([answer(Text("\n\n"), signed, CALL), result(CALL)], "me")[0] == answer(
        signed, CALL
    )


@pytest.mark.parametrize("arguments", [[1], "{broken", None, 3])
def test_arguments_are_always_an_object(arguments):
    asked, _ = history_for_agent([answer(ToolCall("look", arguments, id="c1")), result(CALL)], "me")
    assert asked.parts[0].arguments == {}


def test_another_agent_appears_as_its_text_alone():
    (seen,) = history_for_agent(
        [answer(Reasoning("Hmm"), Text("Mine"), CALL, agent="other"), result(CALL)], "me"
    )
    assert (seen.role, seen.agent, seen.parts) == ("context", "other", (Text("Mine"),))
