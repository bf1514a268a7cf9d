"""However much one command moves, its step stays within `snapshot_bytes`."""

import pytest

from runwire import File
from runwire_protocol import commands as c
from runwire_protocol.limits import KIB, Limits
from runwire_protocol.wire import pack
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
