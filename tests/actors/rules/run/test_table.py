"""Every message to a run or a workspace has a row, and every row fits its rule."""

from inspect import signature
from typing import get_args

import pytest

from runwire_actors.records import notices, signals
from runwire_actors.rules.run.table import RUN_TABLE, Reading
from runwire_actors.rules.workspace.table import WORKSPACE_TABLE
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol import worker_commands as w
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.errors import RunwireError, TurnEnded
from tests.support.core import Core

every_row = pytest.mark.parametrize("row", RUN_TABLE.values(), ids=lambda row: row.message.__name__)


def kinds_of(base):
    """The subclasses in the source, those that actors only forward to each other among them."""
    below = {kind for kind in base.__subclasses__() if kind.__module__.startswith("runwire")}
    return below.union(*map(kinds_of, below))


def test_every_request_to_a_run_has_a_row():
    assert kinds_of(c.ToRun) - set(RUN_TABLE) == {w.JobBatch}


def test_every_request_to_a_workspace_has_a_row():
    assert kinds_of(c.ToWorkspace) - set(WORKSPACE_TABLE) == set()


def test_every_notice_has_a_row():
    assert set(get_args(notices.Notice)) - set(RUN_TABLE) - set(WORKSPACE_TABLE) == set()


def test_every_signal_is_from_a_run_or_has_a_row():
    defined = {kind for kind in vars(signals).values() if getattr(kind, "__module__", "") == signals.__name__}
    from_its_actor = {signals.HaltBegan, signals.HaltEnded}
    assert defined - set(get_args(signals.SignalFromRun)) - set(RUN_TABLE) == from_its_actor


@every_row
def test_a_rule_takes_facts_exactly_if_its_row_reads_them(row):
    if row.rule:
        assert len(signature(row.rule).parameters) == (3 if row.reads else 2)
    else:
        assert row.reads or row.message is c.Sync
        assert issubclass(row.message, c.Query)


@every_row
def test_a_row_has_no_flag_that_could_not_take_effect(row):
    assert row.reads or row.reading is Reading.SHORT
    assert not row.rule or row.reading is not Reading.BESIDE_ACTOR, "the actor would not apply the rule"
    assert not row.erases or row.reaches_tree is True, "the reply would not wait for the erasing"
    assert not row.adds_to_quota or row.reads or issubclass(row.message, c.Command), "it is not checked"


def test_no_batch_in_a_root_run_reads_the_store():
    core = Core()
    core.send()
    turn = core.claim()
    core.store.get = core.store.scan = core.store.sizes = None
    (call,) = turn.do(w.Delta("Hello"), ops.ReportCall(ToolCall("deploy", {})))
    turn.do(ops.AskApproval(call))
    assert len(core.state.questions) == 1


def test_for_a_missing_run_a_request_is_refused_a_worker_is_stopped_and_a_notice_is_dropped():
    core = Core()
    core.send()
    turn = core.claim()
    core.do(c.DeleteRun("run"))
    rows = dict(core.store.rows)
    for request in (c.Stop("run"), c.SendMessage("run", "id", "Hello"), c.GetHistory("run")):
        with pytest.raises(RunwireError, match="There is no run"):
            core.do(request)
    for act in (lambda: turn.write("Late"), lambda: core.do(w.Claim("run", turn.id, 2, "other", w.Traits()))):
        with pytest.raises(TurnEnded) as ended:
            act()
        assert (ended.value.state, ended.value.reason) == ("stopped", "deleted")
    assert core.do(notices.AsideCut("id")) is None
    assert (core.store.rows, core.run.refused_writes) == (rows, 0)
