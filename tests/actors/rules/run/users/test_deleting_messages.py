"""Deleting a message, in the cases that the test of any sequence does not reach."""

import pytest

from runwire import File, RunwireError, Text, ToolCall
from runwire_protocol import commands as c
from runwire_protocol import conversation_commands as cc
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from tests.support.core import Core

FILE = File("image/png", bytes(100_000))


def stored(core):
    return b"".join(value for value, _ in core.store.rows.values())


def test_it_is_refused_while_the_run_is_busy():
    core = Core()
    core.send(id="asked")
    with pytest.raises(RunwireError, match="is answering"):
        core.do(cc.DeleteMessage("run", "asked"))


def test_what_was_saved_after_it_is_hidden_at_once_and_then_erased():
    core = Core()
    core.send("Harmless", id="harmless")
    core.claim().do(w.Delta("Fine"), ops.SaveCheckpoint("before"), ops.FinishTurn())
    core.send("A secret", id="private", annotations={"note": "secret"})
    turn = core.claim()
    core.do(c.Answer("run", *turn.do(ops.Ask("That secret?")), "Yes"))
    turn.do(ops.SaveCheckpoint("the secret"), ops.Compact("Told a secret", "private"))
    turn.do(w.Delta("Stays"), ops.FinishTurn("agent_failed", "Bad secret"))
    core.do(c.Regenerate("run"))
    core.claim().do(w.Delta("Stays too"), ops.SaveCheckpoint("secret again"), ops.FinishTurn())

    core.erases_at_once = False
    core.do(cc.DeleteMessage("run", "private"))
    core.restart()
    core.send("Next")
    turn = core.claim()
    assert turn.assignment.checkpoint == "before"
    assert [message.text for message in core.history()] == ["Harmless", "Fine", "Stays too", "Next"]
    turn.do(ops.SaveCheckpoint("after"), ops.FinishTurn())
    core.erase()
    assert [
        key for key, (value, _) in core.store.rows.items() if b"secret" in value and "result/" not in key[2]
    ] == []
    core.send()
    assert core.claim().assignment.checkpoint == "after"


def test_a_result_takes_only_its_own_call_out_of_the_message_before():
    core = Core()
    core.send()
    turn = core.claim(tools=("a", "b"))
    turn.do(
        w.Delta("Looking"),
        ops.AddPart(FILE),
        ops.SealRound((ToolCall("a", {"x": "secret" * 20_000}), ToolCall("b", {}))),
    )
    core.claim("a").give("secret")
    core.claim("b").give("Public")
    turn.finish("Done")
    _, caller, result, *_ = core.state.messages
    core.do(cc.DeleteMessage("run", result.id))
    core.restart()
    assert core.query(c.GetMessage("run", caller.id)).parts == (Text("Looking"), FILE, caller.parts[-1])
    assert core.state.messages[1].dropped_chars == len(FILE.data)
    assert [message.text for message in core.history()][1:] == ["Looking", "Public", "Done"]
    assert b"secret" not in stored(core)


def test_its_author_claims_and_metadata_go_with_it():
    core = Core()
    core.send(id="asked", author="secret", claims=["secret"], metadata={"a": "secret"})
    core.claim().finish("Stays")
    core.do(cc.DeleteMessage("run", "asked"))
    assert b"secret" not in stored(core)
