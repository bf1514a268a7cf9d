"""Whatever has happened in a run, its history makes a request that each provider accepts."""

import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import pytest
from anthropic.types import MessageParam
from msgspec.structs import replace
from openai.types.chat import ChatCompletionMessageParam
from pydantic import TypeAdapter

from runwire import (
    Data,
    File,
    Message,
    Reasoning,
    RunwireError,
    Source,
    Text,
    ToolCall,
    from_openai,
    to_anthropic,
    to_openai,
)
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from runwire_protocol.messages.bounds import HistoryBound, cut_history
from tests.client.adapters.conversation import as_history
from tests.support.core import Core

OPENAI, ANTHROPIC = TypeAdapter(list[ChatCompletionMessageParam]), TypeAdapter(list[MessageParam])
NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
TEXTS = ["Hello", "a\n", " ", "\n\n", "é🙂\x00", "```py\n"]
VALUES = ["", " ", "ok", None, 0, [1], {}, {"a": {"b": None}}, "x" * 70_000]
FILES = [
    *(
        File(kind, b"\xff\x00")
        for kind in ("IMAGE/PNG; a=b", "application/pdf", "audio/wav", "text/plain", "a/b")
    ),
    *(File(kind, url="https://example.com/a") for kind in ("image/png", "application/pdf", "text/html")),
    File("image/png", b""),
]
PARTS = [
    *FILES,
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
        name = self.pick(["tool", "tool", "", "no such.tool" * 9])
        return ToolCall(name, self.pick(VALUES), self.pick([None, "call_0"]))

    def send(self, **options):
        files = tuple(self.random.sample(FILES, self.pick([0, 0, 2])))
        mode = self.pick(["supersede", "queue", "steer"])
        self.core.send(self.pick(TEXTS), mode=mode, files=files, **options)

    def claim(self):
        with suppress(StopIteration):
            held = self.core.claim(tools=("tool",), resumable=self.pick([True, False]))
            (self.turns if held.id in self.core.run.turns else self.calls).append(held)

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
            self.reported.append(lambda: turn.do(ops.FinishCall(made[0], pick(VALUES), False)))


def forced(value):
    """Pydantic validates a field of type `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: forced(item) for key, item in value.items()}
    return [forced(item) for item in value] if isinstance(value, list | Iterator) else value


def check_openai(request):
    assert forced(OPENAI.validate_python(request)) == request
    out, ids = [], []
    for message in request:
        if message["role"] == "tool":
            assert message["tool_call_id"] == out.pop(0)
            continue
        assert not out
        calls = [call["function"] for call in message.get("tool_calls", ())]
        assert message["role"] == "user" or calls or message["content"].strip()
        assert all(NAME.fullmatch(f["name"]) and isinstance(json.loads(f["arguments"]), dict) for f in calls)
        out = [call["id"] for call in message.get("tool_calls", ())]
        ids += out
    assert not out
    assert len(set(ids)) == len(ids)


def check_anthropic(request):
    assert forced(ANTHROPIC.validate_python(request)) == request
    out, ids = [], []
    for number, message in enumerate(request):
        blocks = message["content"]
        assert message["role"] == ("user", "assistant")[number % 2]
        assert "thinking" not in blocks[-1]["type"]
        assert [block.get("tool_use_id") for block in blocks[: len(out)]] == out
        assert all(block["type"] != "tool_result" for block in blocks[len(out) :])
        for block in [*blocks, *(inner for outer in blocks for inner in outer.get("content", ()))]:
            assert block.get("text", "none").strip()
            assert NAME.fullmatch(block.get("name", "none"))
        out = [block["id"] for block in blocks if block["type"] == "tool_use"]
        ids += out
    assert not out
    assert len(set(ids)) == len(ids)


def test_every_history_of_a_random_conversation_is_a_valid_request():
    seen = Counter()
    for seed in range(60):
        conversation = Conversation(seed)
        for number in range(120):
            conversation.step()
            for agent in conversation.agents if number % 8 == 7 else ():
                history = conversation.core.history(agent)
                check_openai(to_openai(history))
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
                check_openai(to_openai(cut, authors=authors))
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
        check_openai(again)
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
