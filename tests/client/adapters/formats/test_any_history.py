"""Whatever has happened in a run, its history makes a request that each provider accepts."""

import json
import random
import re
from collections import Counter
from contextlib import suppress

import pytest
from msgspec.structs import replace

from runwire import (
    Data,
    File,
    Message,
    Reasoning,
    RunwireError,
    Source,
    Text,
    ToolCall,
    ToolResult,
    from_openai,
    to_anthropic,
    to_openai,
)
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from runwire_protocol.conversation_commands import AppendedMessage, AppendMessages
from runwire_protocol.messages.bounds import HistoryBound, cut_history
from tests.client.adapters.conversation import as_history
from tests.client.adapters.formats.provider_rules import check_anthropic, check_openai
from tests.support.core import Core
from tests.support.sample_files import PDF, PNG, WAV, ZIP, png

TEXTS = ["Hello", "a\n", " ", "\n\n", "é🙂\x00", "```py\n"]
VALUES = ["", " ", "ok", None, 0, [1], {}, {"a": {"b": None}}, "x" * 70_000]
FILES = [
    *(
        File(kind, data)
        for kind in ("IMAGE/PNG; a=b", "image/jpeg", "application/pdf", "audio/wav", "text/plain", "")
        for data in (PNG, png(9000), PDF, WAV, ZIP, b"<html>", b"\xff\x00", b"")
    ),
    *(File(kind, url="https://example.com/a") for kind in ("image/png", "application/pdf", "text/html")),
    *(File("image/png", url=url) for url in ("data:image/png;base64,*", "data:,hi", "file:///a.png")),
]
PARTS = [
    *FILES[::7],
    Text("", provider_data={"reasoning_field": "reasoning_content"}),
    *(Reasoning(text, provider_data={"signature": "s"}) for text in ("", "Hmm", "So")),
    Reasoning("", provider_data={"redacted": "r"}),
    Reasoning("Hmm", provider_data={"signature": 1}),
    Text(" ", provider_data=["odd"]),
    Source("https://example.com"),
    Data("chart", [1]),
]


class Conversation:
    """Users, workers and faults, in a random order. Workers go on after they have been fenced."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.agents = ("a", "b")[: self.pick([1, 2])]
        self.core = Core(
            self.agents, order=self.pick(["parallel", "sequential"]), auto_turns=self.pick([0, 1])
        )
        self.turns, self.calls, self.reported = [], [], []

    def call(self):
        name = self.pick(["tool", "tool", "", "3d", "no such.tool" * 9])
        return ToolCall(name, self.pick(VALUES), self.pick([None, "call_0", "functions.tool:0"]))

    def send(self, **options):
        files = tuple(self.random.sample(FILES, self.pick([0, 0, 2])))
        mode = self.pick(["supersede", "queue", "steer"])
        self.core.send(self.pick(TEXTS), mode=mode, files=files, **options)

    def an_import(self):
        def message(role, *parts):
            return AppendedMessage(f"i{self.random.getrandbits(40)}", role, parts)

        call = replace(self.call(), id=f"c{self.random.getrandbits(40)}", name="tool")
        result = ToolResult("tool", call.provider_id, self.pick(VALUES), call_id=call.id)
        choices = [
            [message("assistant", Text("Welcome"))],
            [message("user", Text(self.pick(TEXTS)))],
            [message("assistant", call), message("tool", result, self.pick(FILES))],
        ]
        return AppendMessages("run", f"i{self.random.getrandbits(40)}", tuple(self.pick(choices)))

    def claim(self):
        with suppress(StopIteration):
            held = self.core.claim(tools=("tool",), resumable=self.pick([True, False]))
            (self.turns if held.id in self.core.run.turns else self.calls).append(held)

    def is_asking(self, agent):
        """Whether a turn of this agent could now be sending its history to a model."""
        return any(turn.live and turn.agent == agent for turn in self.core.run.turns.values())

    def step(self):
        core, pick = self.core, self.pick
        asked = [message.id for message in core.state.messages if message.role == "user"]
        moves = {
            self.send: 3,
            self.claim: 10,
            core.restart: 1,
            lambda: core.do(c.Stop("run", None)): 1,
            lambda: core.do(c.Regenerate("run")): 0.5,
            lambda: core.do(c.AddContext("run", pick(TEXTS))): 1,
            lambda: core.do(self.an_import()): 1,
            lambda: self.send(replaces=pick(asked)): 0.5 * bool(asked),
            lambda: pick(self.turns[-2:] + self.calls[-1:]).lose(): bool(self.turns),
            lambda: self.calls.pop().give(pick(VALUES), pick([True, False])): 5 * bool(self.calls),
            lambda: self.reported.pop()(): 3 * bool(self.reported),
            lambda: self.work(pick(self.turns[-2:])): 20 * bool(self.turns),
        }
        with suppress(RunwireError):
            self.random.choices(list(moves), moves.values())[0]()

    def work(self, turn):
        pick = self.pick
        operation = pick(
            [
                w.Delta(pick(TEXTS), "text"),
                w.Delta(pick(TEXTS), pick(["text", "reasoning"])),
                ops.AddPart(pick(PARTS)),
                ops.AddPart(pick(PARTS)),
                ops.SealRound(tuple(self.call() for _ in range(pick([1, 3]))), None),
                ops.ReportCall(self.call()),
                ops.TakeSteering(),
                ops.FinishTurn(),
            ]
        )
        made = turn.do(operation)
        if isinstance(operation, ops.ReportCall):
            files = tuple(self.random.sample(FILES, pick([0, 2])))
            result = ops.FinishCall(made[0], pick(VALUES), pick([True, False]), files)
            self.reported.append(lambda: turn.do(result))


def test_every_history_of_a_random_conversation_is_a_valid_request():
    seen = Counter()
    for seed in range(60):
        conversation = Conversation(seed)
        for number in range(120):
            conversation.step()
            for agent in conversation.agents if number % 8 == 7 else ():
                history = conversation.core.history(agent)
                check_openai(to_openai(history), is_asking=conversation.is_asking(agent))
                check_anthropic(request := to_anthropic(history))
                seen.update(block["type"] for message in request for block in message["content"])
    assert set(seen) == {
        "text",
        "image",
        "document",
        "thinking",
        "redacted_thinking",
        "tool_use",
        "tool_result",
    }


@pytest.mark.parametrize("authors", [False, True])
def test_so_is_any_slice_of_it_and_any_bounded_end(authors):
    edges = set()
    for seed in range(25):
        conversation = Conversation(seed)
        for _ in range(150):
            conversation.step()
        history, pick = conversation.core.history("a"), conversation.pick
        asked = [message.id for message in history if message.role == "user"]
        for start in range(len(history)):
            bound = HistoryBound(pick([None, 1, 5]), pick([None, 1, 300, 3000]))
            sliced = history[start : start + pick([1, 2, 3, 6])]
            edges |= {("starts", sliced[0].role), ("ends", sliced[-1].parts[-1].type)}
            for cut in (sliced, cut_history(history, bound, pick(asked))):
                check_openai(to_openai(cut, authors=authors), is_asking=False)
                check_anthropic(to_anthropic(cut, authors=authors))
    assert edges >= {("starts", "tool"), ("starts", "assistant"), ("ends", "tool_call")}


def test_every_request_that_is_imported_is_made_again_but_for_the_ids_of_its_calls():
    def without_ids(request):
        return re.sub(r'(id": )"\w{9}"', r"\1", json.dumps(request, sort_keys=True))

    compared = ""
    for seed in range(25):
        conversation = Conversation(seed)
        for _ in range(150):
            conversation.step()
        # These cannot come back: text goes before files, and blank text is kept only if it is signed.
        lost = [*FILES, Text(" ", provider_data=["odd"])]
        history = [
            replace(message, parts=tuple(part for part in message.parts if part not in lost))
            for message in conversation.core.history("a")
        ]
        request = to_openai(history)
        again = to_openai(as_history(from_openai(request)))
        check_openai(again, is_asking=False)
        assert without_ids(again) == without_ids(request)
        compared += without_ids(request)
    assert "tool_call_id" in compared


@pytest.mark.parametrize(
    ("parts", "blocks"),
    [
        (
            [Text("One"), Source("https://example.com"), Text(" "), Text("two\n")],
            [{"type": "text", "text": "One two\n"}],
        ),
        (
            [
                Reasoning("Unsigned"),
                Reasoning("Hmm", provider_data={"signature": "s"}),
                Reasoning("", provider_data={"redacted": "r"}),
                Text("Yes"),
            ],
            [
                {"type": "thinking", "thinking": "Hmm", "signature": "s"},
                {"type": "redacted_thinking", "data": "r"},
                {"type": "text", "text": "Yes"},
            ],
        ),
    ],
)
def test_an_answer_keeps_its_text_and_only_signed_thinking(parts, blocks):
    history = [Message("q", "user", (Text("Hi"),)), Message("m", "assistant", tuple(parts))]
    assert to_anthropic(history)[1] == {"role": "assistant", "content": blocks}
