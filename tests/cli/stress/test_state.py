import asyncio
from collections import Counter

from runwire_cli.stress import state
from runwire_cli.stress.options import StressOptions
from runwire_cli.stress.report import build_report, print_report


async def test_a_wait_that_never_ends_is_reported_as_a_violation(monkeypatch, capsys):
    monkeypatch.setattr(state, "TICK_S", 0.001)
    monkeypatch.setattr(StressOptions, "stuck_after_s", 0.01)
    stress = state.StressState(StressOptions(1, 0, 1, 1, 1, 7, (), None))
    clock = asyncio.create_task(stress.watch_for_stuck_waits())
    with stress.expecting(3, "Godot"):
        await stress.finished.wait()
    clock.cancel()
    found = build_report(stress, 0)
    assert not found.ok
    assert Counter(each.verdict for each in found.promises) == {"violated": 1, "undecided": 6}
    print_report(found)
    assert "without faults for Godot" in capsys.readouterr().out.partition("Promise 3:")[2]
