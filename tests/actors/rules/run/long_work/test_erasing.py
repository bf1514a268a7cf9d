"""An edit hides what it cuts in a step whose size does not depend on how much that is."""

import pytest

from runwire import File, Message, RunwireError, Text
from runwire_actors.records.notices import AsideAccepted
from runwire_actors.records.signals import DoChunk
from runwire_actors.rules.run.decide import decide, read_facts
from runwire_actors.rules.run.long_work.chunk import CHUNK_MESSAGES
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_protocol import commands as c
from runwire_protocol import operations as ops
from runwire_protocol.limits import Limits
from tests.support.core import Core, now_or_never

FILE = File("image/png", bytes(100_000))


def chat(exchanges, max_versions=1):
    core = Core(limits=Limits(max_versions=max_versions))
    for number in range(exchanges):
        core.send(f"Question {number}", id=f"q{number}", files=(FILE,) if number == 2 else ())
        turn = core.claim()
        turn.do(ops.SaveCheckpoint(number))
        turn.finish(f"Answer {number}")
    core.erases_at_once = False
    return core


def keys(core, *prefixes):
    return [key for _, _, key in core.store.rows if key.startswith(prefixes)]


def cost_of_an_edit(exchanges, max_versions):
    core, touched = chat(exchanges, max_versions), []
    rows, scan = set(core.store.rows), core.store.scan

    async def counted(*span, **options):
        touched.extend(found := await scan(*span, **options))
        return found

    core.store.scan = counted
    core.send("Edited", replaces="q1")
    return len(touched), len(rows ^ set(core.store.rows))


@pytest.mark.parametrize("max_versions", [1, 20])
def test_an_edit_reads_and_changes_no_more_of_a_long_run_than_of_a_short_one(max_versions):
    assert cost_of_an_edit(200, max_versions) == cost_of_an_edit(20, max_versions)


@pytest.mark.parametrize("erased", [False, True])
def test_what_is_cut_is_gone_for_every_reader_before_it_is_erased(erased):
    core = chat(5)
    core.send("Edited", id="edited", replaces="q3")
    core.claim().finish("Anew")
    core.send("Last", replaces="q1")
    if erased:
        core.erase()
    core.restart()
    assert [message.text for message in core.history()] == ["Question 0", "Answer 0", "Last"]
    assert core.claim().assignment.checkpoint == 0
    for gone in ("q1", "q2", "q4", "edited"):
        for query in (c.GetMessage("run", gone), c.GetOutline("run", gone), c.GetHistory("run", gone)):
            with pytest.raises(RunwireError, match="has no message"):
                core.query(query)
        with pytest.raises(RunwireError, match="no message"):
            core.send(replaces=gone)


def test_a_page_shows_nothing_of_a_cut_whose_erasing_is_decided_meanwhile_and_not_yet_stored():
    core = chat(2)
    core.send("Edited", id="edited", replaces="q1")
    core.step(DoChunk())  # the checkpoints, which go first
    get = core.store.get

    async def get_while_the_actor_goes_on(*key):
        core.store.get = get
        while core.run.head.erasures:
            chunk = now_or_never(read_facts(RunStore(core.store, core.run), DoChunk()))
            decide(core.run, DoChunk(), core.now, chunk)
        return await get(*key)

    core.store.get = get_while_the_actor_goes_on
    page = core.query(c.GetHistory("run", "edited"))
    assert [message.text for message in page.messages] == ["Question 0", "Answer 0"]


def test_a_checkpoint_and_a_file_that_come_after_a_cut_outlive_its_erasing():
    core = chat(3)
    core.do(c.Regenerate("run"))
    core.claim().do(ops.SaveCheckpoint("new"), ops.FinishTurn())
    core.erase()
    core.send()
    assert core.claim().assignment.checkpoint == "new"

    again = core.send(files=(FILE,), replaces="q1")
    core.erase()
    assert core.query(c.GetMessage("run", again.id)).parts[1] == FILE


def test_an_aside_whose_edit_crossed_the_cut_of_it_stays_whole():
    core = chat(1)
    core.send(id="last")
    (child, _) = core.claim().do(ops.Spawn("helper", "Look", background=True))
    aside = Message("aside", "user", (Text("Also"), FILE), to_run_id=child)
    core.do(AsideAccepted(aside))
    core.do(c.Regenerate("run"))
    core.do(AsideAccepted(aside))
    core.erase()
    assert core.query(c.GetMessage("run", "aside~1")).parts == aside.parts


def test_a_long_cut_is_erased_in_chunks_until_nothing_of_it_is_left():
    core = chat(100)
    core.send("Edited", id="edited", replaces="q0")
    assert max(len(chunk.changes) for chunk in core.erase()) <= 5 * CHUNK_MESSAGES + 3
    assert keys(core, "index/", "whole/", "file/", "checkpoint/", "version/") == ["index/edited"]
    assert len(keys(core, "words/")) == 1
    assert (len(keys(core, "place/")), core.run.head.erasures) == (1, ())


def test_many_small_erasures_go_in_few_chunks():
    core = chat(0)
    for number in range(40):
        core.send(id=f"q{number}")
        core.claim().finish("One")
        core.do(c.Regenerate("run"))
        core.claim().finish("Two")
        core.erase()
    core.send("Edited", id="edited", replaces="q0")
    assert len(core.run.head.erasures) > 40
    assert len(core.erase()) <= 3
    assert keys(core, "index/") == ["index/edited"]
