"""However much one command moves, its step stays within `snapshot_bytes`."""

import pytest

from runwire import File
from runwire_protocol import commands as c
from runwire_protocol.limits import KIB, Limits
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import Delta
from tests.support.core import Core

LIMITS = Limits(snapshot_bytes=256 * KIB, connection_queue_bytes=256 * KIB)


@pytest.fixture
def core():
    return Core(limits=LIMITS)


def test_promoting_many_queued_files_fits_one_step_and_keeps_them_whole(core):
    file = File("image/png", bytes(8 * KIB))
    core.send()
    queued = [core.send(mode="queue", files=(file,)) for _ in range(60)]
    assert core.run.entries[queued[0].id].message.parts[1] == file
    core.claim().finish()
    assert len(pack(core.steps[-1])) <= LIMITS.snapshot_bytes
    assert all(core.query(c.GetMessage("run", sent.id)).parts[1] == file for sent in queued)


def test_an_edit_after_long_messages_fits_one_step(core):
    long = "😀" * core.state.buffer_chars
    *_, before, last = [core.send(long) for _ in range(5)]
    edit = core.send(long, replaces=last.id)
    assert len(pack(core.steps[-1])) <= LIMITS.snapshot_bytes
    assert [message.id for message in core.state.messages][-2:] == [before.id, edit.id]


def test_queued_files_take_the_same_room_after_a_restart(core):
    core.send()
    core.send(mode="queue", files=(File("image/png", bytes(8 * KIB)),))
    room = core.run.window.room
    core.restart()
    assert core.run.window.room == room


def test_an_answer_that_keeps_changing_between_text_and_reasoning_fits_a_snapshot():
    core = Core(limits=Limits(snapshot_bytes=16 * KIB, inline_bytes=KIB))
    core.send()
    turn = core.claim()
    for _ in range(25):
        turn.do(*[Delta("a"), Delta("b", "reasoning")] * 32)
    assert len(pack(core.state)) <= 16 * KIB
    turn.finish()
    shown = core.state.messages[-1]
    assert shown.dropped_chars + len(shown.parts) == 1600
    assert core.query(c.GetMessage("run", shown.id)).text == "a" * 800
