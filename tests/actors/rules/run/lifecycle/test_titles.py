"""Whose title a run keeps."""

import pytest

from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from tests.support.core import Core


@pytest.mark.parametrize("given", ["at the start", "later"])
def test_an_agent_replaces_its_own_title_and_never_a_persons(given):
    core = Core(title="Mine" if given == "at the start" else None)
    core.send(silent=True)
    turn = core.claim()
    if given == "later":
        turn.do(ops.SetTitle("First"))
        core.do(c.UpdateRun("run", metadata=1))
        turn.do(ops.SetTitle("Second"))
        assert core.state.title == "Second"
        core.do(c.UpdateRun("run", "Mine"))
    core.restart()
    turn.do(ops.SetTitle("Late"))
    assert core.state.title == "Mine"
    core.do(c.UpdateRun("run", ""))
    turn.do(ops.SetTitle("Wanted"))
    assert core.state.title == "Wanted"
