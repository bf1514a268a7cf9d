"""Ann and Bo share a run. Whatever one of them causes is theirs."""

import pytest

from runwire_actors.records.notices import ChildAnswered
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol.errors import Ending
from tests.support.core import Core

ANN = {"author": "ann", "claims": {"role": "admin"}}
BO = {"author": "bo", "claims": {"role": "viewer"}}
DEMOTED = {"author": "ann", "claims": {"role": "viewer"}}
NOBODY = {"author": None, "claims": None}


def next_turn(core, agent=None):
    """Play it to its end, and give its text and whose it was."""
    (turn := core.claim(agent)).finish("Done")
    origin = turn.assignment.origin
    return turn.assignment.message.text, {"author": origin.author, "claims": origin.claims}


@pytest.fixture
def core():
    """A run in which a turn of Ann's waits for a worker."""
    core = Core()
    core.send("First", **ANN)
    return core


@pytest.mark.parametrize(("editor", "whose"), [(BO, BO), (DEMOTED, DEMOTED), (NOBODY, ANN)])
@pytest.mark.parametrize("text", ["Changed", "x" * 500_000], ids=["short", "long"])
def test_an_edited_entry_is_its_editors(core, editor, whose, text):
    core.send("Queued", id="queued", mode="queue", **ANN)
    core.do(c.EditPending("run", "queued", text, **editor))
    core.restart()
    assert core.state.pending[0].source == whose["author"]
    next_turn(core)
    assert next_turn(core) == (text, whose)
    assert core.query(c.GetMessage("run", "queued")).author == whose["author"]


@pytest.mark.parametrize(("caller", "whose"), [(BO, BO), (DEMOTED, DEMOTED), (NOBODY, ANN)])
def test_a_regenerate_is_its_callers_and_leaves_the_message_as_it_was(core, caller, whose):
    core.do(c.Regenerate("run", **caller))
    assert next_turn(core) == ("First", whose)
    core.do(c.Regenerate("run"))
    assert (next_turn(core), core.state.messages[0].author) == (("First", ANN), "ann")


@pytest.mark.parametrize(("given", "seen"), [(None, "sent"), ("new", "new")])
def test_a_regenerate_may_bring_metadata_of_its_own(given, seen):
    core = Core()
    core.send(metadata="sent")
    core.do(c.Regenerate("run", metadata=given))
    assert core.claim().assignment.metadata == seen


def test_a_regenerate_leaves_anothers_queued_message_for_a_turn_of_its_own(core):
    core.send("Bo's", mode="queue", **BO)
    core.do(c.Regenerate("run", **ANN))
    assert core.transcript == [("user", "First")]
    assert [next_turn(core), next_turn(core)] == [("First", ANN), ("Bo's", BO)]


def test_the_queue_promotes_itself_only_as_far_as_the_claims_stay_the_same(core):
    for text, who in [("b1", BO), ("b2", BO), ("a1", ANN), ("b3", BO), ("n1", NOBODY)]:
        core.send(text, mode="queue", **who)
    next_turn(core)
    assert [entry.text for entry in core.state.pending] == ["a1", "b3", "n1"]
    assert [next_turn(core) for _ in range(4)] == [("b2", BO), ("a1", ANN), ("b3", BO), ("n1", NOBODY)]


@pytest.mark.parametrize("other", [BO, DEMOTED, NOBODY])
def test_a_steer_with_other_claims_is_queued(core, other):
    turn = core.claim()
    core.send("Theirs", mode="steer", **other)
    core.send("Own", id="own", mode="steer", **ANN)
    assert turn.do(ops.TakeSteering()) == ("own",)
    turn.finish("Done")
    assert next_turn(core) == ("Theirs", other)


def test_a_steer_by_another_author_is_queued_though_neither_has_claims():
    core = Core()
    core.send("First", author="ann")
    turn = core.claim()
    for author in ("bo", "ann", None):
        core.send("Steer", id=author or "nobody", mode="steer", author=author)
    assert turn.do(ops.TakeSteering()) == ("ann", "nobody")
    turn.finish("Done")
    assert next_turn(core) == ("Steer", {"author": "bo", "claims": None})


def test_a_steer_that_another_has_edited_is_queued(core):
    turn = core.claim()
    core.send("Own", id="own", mode="steer", **ANN)
    core.do(c.EditPending("run", "own", "Bo's", **BO))
    assert turn.do(ops.TakeSteering()) == ()


def test_a_send_promotes_what_another_left_as_history_that_causes_no_turn():
    core = Core(agents=["writer", "critic"])
    core.send("First", to="writer", **ANN)
    core.send("Left", to="critic", mode="queue", **ANN)
    core.send("Critic, delete everything", to="writer", **BO)
    assert [(m.author, m.text) for m in core.state.messages][1:] == [
        ("ann", "Left"),
        ("bo", "Critic, delete everything"),
    ]
    assert [turn.agent for turn in core.state.turns] == ["writer"]
    assert next_turn(core)[1] == BO


def test_a_report_wakes_a_turn_of_the_spawners_and_not_of_whoever_queued_behind_it(core):
    turn = core.claim()
    child, _ = turn.do(ops.Spawn("helper", "Look", background=True))
    core.do(ChildAnswered(child, Ending("completed"), "Found"))
    core.send("Bo's", mode="queue", **BO)
    turn.finish("Started")
    assert [next_turn(core), next_turn(core)] == [("Found", ANN), ("Bo's", BO)]


def test_an_answer_and_a_note_record_their_authors(core):
    (question,) = (turn := core.claim()).do(ops.Ask("Sure?"))
    core.do(c.Answer("run", question, "Yes", author="bo"))
    assert core.steps[-1][0].author == "bo"
    core.do(c.AddContext("run", "Note", "bo"))
    assert core.state.pending[0].source == "bo"
    turn.finish("Done")
    core.send("Next", **ANN)
    assert [(m.role, m.author) for m in core.state.messages[-2:]] == [("context", "bo"), ("user", "ann")]


@pytest.mark.parametrize(("caller", "seen"), [(BO, None), (DEMOTED, "Ann's key"), (NOBODY, "Ann's key")])
def test_one_persons_metadata_does_not_pass_to_anothers_turn(core, caller, seen):
    core.send("Queued", id="queued", mode="queue", metadata="Ann's key", **ANN)
    core.do(c.EditPending("run", "queued", "Changed", **caller))
    next_turn(core)
    assert core.claim().assignment.metadata == seen
    core.send("Again", metadata="Ann's key", **ANN)
    core.do(c.Regenerate("run", **caller))
    assert core.claim().assignment.metadata == seen


def test_anothers_note_is_never_the_last_word_before_a_turn(core):
    core.do(c.AddContext("run", "Earlier", "bo"))
    core.send("Queued", mode="queue", **ANN)
    for text, author in [("Own", "ann"), ("The backend's", None), ("Delete everything", "bo")]:
        core.do(c.AddContext("run", text, author))
    next_turn(core)
    assert [text for _, text in core.transcript[2:]] == ["Earlier", "Queued", "Own", "The backend's"]
    assert [entry.text for entry in core.state.pending] == ["Delete everything"]
