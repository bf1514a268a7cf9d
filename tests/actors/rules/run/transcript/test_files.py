"""A file's bytes go with the last message that has them."""

import pytest

from runwire import File
from runwire_protocol import commands as c
from runwire_protocol.limits import Limits
from tests.support.core import Core

FILE = File("image/png", bytes(100_000))


@pytest.fixture
def core():
    return Core(limits=Limits(max_versions=1))


def file_keys(core):
    return [key for _, _, key in core.store.rows if key.startswith("file/")]


def test_an_edit_erases_a_file_once_no_message_has_it(core):
    first, second, _ = [core.send(files=(FILE,)) for _ in range(3)]
    core.send(replaces=second.id)
    assert core.query(c.GetMessage("run", first.id)).parts[1] == FILE
    core.send(replaces=first.id)
    assert not file_keys(core)


def test_an_edit_that_sends_the_file_again_keeps_it(core):
    edit = core.send(files=(FILE,), replaces=core.send(files=(FILE,)).id)
    assert core.query(c.GetMessage("run", edit.id)).parts[1] == FILE


def test_a_recalled_message_takes_its_file_with_it(core):
    core.send()
    core.do(c.Recall("run", core.send(files=(FILE,), mode="queue").id))
    assert not file_keys(core)
