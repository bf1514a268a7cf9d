"""A bounded history, read from the end in pages, is a valid cut of the whole one."""

import random
from collections import Counter

import pytest

from runwire.agents.transcript_end import TranscriptEnd
from runwire_protocol.commands import Page
from runwire_protocol.content.parts import Data, File, Reasoning, Text, ToolCall, ToolResult
from runwire_protocol.messages.bounds import FEWEST_CHARS, HistoryBound, chars_of, cut_history
from runwire_protocol.messages.history import history_for_agent, whole_rounds
from runwire_protocol.state import Message
from tests.support.sample_files import PNG

SUMMARY = Message("summary", "context", (Text("So far."),))


def transcript_of(chance, length, prefix="m"):
    """Two agents' rounds, whose results come late, after other messages, or never."""
    messages, due = [], []

    def text():
        return chance.choice('x"é') * chance.choice([1, 10, 10, 50, 900])

    while len(messages) < length:
        id, agent = f"{prefix}{len(messages)}", chance.choice(["me", "me", "other"])
        kind = chance.choice(["user", "user", "context", "answer", "calls", "result", "result", "result"])
        if kind == "result" and due:
            agent, call = due.pop(chance.randrange(len(due)))
            messages.append(Message(id, "tool", (ToolResult("f", None, text(), call_id=call),), agent=agent))
        elif kind in ("answer", "calls"):
            count = chance.randint(1, 3) * (kind == "calls")
            calls = [ToolCall("f", {"a": text()}, id=f"{id}.{n}") for n in range(count)]
            due += [(agent, call.id) for call in calls]
            part = chance.choice([Text(text()), Reasoning(text()), Data("plan", 1, "plan")])
            status = chance.choice(["complete"] * 9 + ["streaming"])
            messages.append(Message(id, "assistant", (part, *calls), status, agent))
        elif kind != "result" or not messages:
            files = chance.choice([(), (), (File("application/json", text().encode()),)])
            messages.append(Message(id, "context" if kind == "context" else "user", (Text(text()), *files)))
    return messages


def read(transcript, bound, answered, most_in_a_page=lambda: 10**9):
    """What `Turn.history` gives, and how many messages it has read for that."""
    end, places = TranscriptEnd("me", bound, answered), {m.id: place for place, m in enumerate(transcript)}
    while not end.is_enough:
        stop = places.get(end.first_id, len(transcript))
        start = max(0, stop - min(end.next_limit, most_in_a_page()))
        end.add(Page(tuple(transcript[start:stop]), more=start > 0))
    return cut_history(history_for_agent(end.messages(), "me"), bound, answered), len(end.messages())


def case(seed):
    chance = random.Random(seed)
    transcript = [Message("first", "user", (Text("Hi"),)), *transcript_of(chance, chance.randint(0, 60))]
    answered = chance.choice([message.id for message in transcript if message.role == "user"][-2:])
    bound = HistoryBound(chance.choice([None, 1, 5, 20]), chance.choice([None, 1, 500, 2000, 8000]))
    return chance, [SUMMARY] * chance.randint(0, 1) + transcript, bound, answered


def test_a_cut_is_the_longest_valid_end_that_fits_however_it_was_paged():
    seen = Counter()
    for seed in range(1000):
        chance, transcript, bound, answered = case(seed)
        whole = history_for_agent(transcript, "me")
        cut, _ = read(transcript, bound, answered, lambda chance=chance: chance.choice([1, 3, 1000]))
        assert cut == cut_history(whole, bound, answered)
        assert whole_rounds(cut) == cut

        own = whole[[message.id for message in whole].index(answered) :]
        ends = [whole[place:] for place, m in enumerate(whole) if m.role == "user" or m == SUMMARY]
        fitting = [end for end in ends if len(end) >= len(own) and bound.allows(len(end), chars_of(end))]
        if fitting or chars_of(own) <= (bound.max_chars or chars_of(own)):
            assert cut == (fitting[0] if fitting else own)
            seen["summary" if cut[0] == SUMMARY else "fits" if fitting else "over last"] += 1
        else:
            assert [message.id for message in cut] == [message.id for message in own]
            values = sum(len(message.parts) for message in own)
            assert chars_of(cut) <= max(bound.max_chars, values * FEWEST_CHARS)
            assert chars_of(cut) >= min(bound.max_chars - 2 * values, chars_of(own))
            seen.update(part.type for message in cut for part in message.parts if part.dropped_chars)
    assert set(seen) == {
        "summary",
        "fits",
        "over last",
        "text",
        "reasoning",
        "file",
        "tool_call",
        "tool_result",
    }


@pytest.mark.parametrize("bound", [HistoryBound(last=20), HistoryBound(max_chars=5000)])
def test_what_is_read_does_not_grow_with_the_transcript(bound):
    for seed in range(10):
        chance = random.Random(seed)
        end = [*transcript_of(chance, 300), Message("asked", "user", (Text("Hi"),))]
        short = read(end, bound, "asked")
        assert short == read(transcript_of(chance, 3000, "older") + end, bound, "asked")
        assert short[1] < 150


def test_only_the_largest_values_are_shortened_each_with_a_mark_and_never_signed_reasoning():
    signed = Reasoning("r" * 300, provider_data="signature")
    history = [
        Message(
            "asked", "user", (Text("Read it"), File("Text/CSV; a=b", b"c" * 900), File("image/png", PNG))
        ),
        Message("answer", "assistant", (signed, ToolCall("f", {"a": "b" * 900}, id="c"))),
        Message("result", "tool", (ToolResult("f", None, ["o" * 900], call_id="c"),)),
    ]
    asked, answer, result = cut_history(history, HistoryBound(max_chars=1607), "asked")
    assert asked.parts[::2] == history[0].parts[::2]
    assert answer.parts[0] == signed
    assert asked.parts[1].data == b"c" * 74 + b" [826 characters left out]"
    assert result.text == '["' + "o" * 72 + " [830 characters left out]"
    assert answer.parts[1].arguments["shortened"].endswith("bbb [853 characters left out]")


def test_a_summary_that_covers_the_answered_message_stays_with_all_after_it():
    transcript = [SUMMARY, *(Message(id, "assistant", (Text(id),), agent="me") for id in "abc")]
    assert read(transcript, HistoryBound(last=1), "covered")[0] == transcript
