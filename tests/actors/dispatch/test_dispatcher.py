"""The dispatcher by itself, with a clock that the test moves."""

from itertools import count
from types import SimpleNamespace

import pytest

from runwire_actors.dispatch.dispatcher import Dispatcher, Explain
from runwire_actors.dispatch.tickets import Ticket
from runwire_actors.dispatch.workers import KnownWorker, Workers
from runwire_actors.records.keys import TIMER_CLOCK
from runwire_actors.records.signals import HaltBegan, HaltEnded, JobChanged, JobEnded, JobExpired, Tick
from runwire_actors.records.store import Put
from runwire_actors.rules.decision import Now
from runwire_actors.rules.run.queries.why import WaitForWorker
from runwire_actors.services.envelope import Envelope
from runwire_actors.services.metrics import Metrics
from runwire_actors.services.scheduler import Scheduler
from runwire_actors.services.timers import Timers
from runwire_protocol import worker_commands as w
from runwire_protocol.limits import Limits
from runwire_protocol.wire import decoder


class Desk:
    """Stands in for the dispatcher's ports, and records what it says to workers and runs."""

    errors = 0
    """How many exceptions the test has caused in the dispatcher."""

    def __init__(self):
        self.scheduler, self.limits = Scheduler(), Limits(lease_s=10, no_worker_s=30, slot_wait_s=100)
        self.seconds, self.pushes, self.expired, self._beats = 0, [], [], count(1)
        self.clock = SimpleNamespace(up=lambda: self.seconds, now=lambda: Now(self.seconds, self.seconds))
        self.outlet = SimpleNamespace(push=lambda peer, push: self.pushes.append((peer.decode(), push)))
        self.unrecovered, self.metrics = set(), Metrics()
        self.stored = {}
        self._timers = Timers(self.clock, journal=self)
        self._dispatcher = Dispatcher(self, self._timers)

    def write(self, space, changes):
        for change in changes:
            if isinstance(change, Put):
                self.stored[change.key] = decoder(float).decode(change.value)
            else:
                del self.stored[change.first]

    def deliver(self, space, topic, envelope):
        self.expired.append(envelope.message)

    def tell(self, message, peer=""):
        replies = [None]
        self._dispatcher._handle_receive(Envelope(message, replies.append, peer=peer.encode()))
        assert self.metrics.counts["actor_errors"] == self.errors
        return replies[-1]

    def beat(self, worker="w", *, slots=1, own=9, holds=(), number=None, **fields):
        agents, tools = (w.AgentOffer("a", own), w.AgentOffer("b", own)), (w.ToolSpec("t", "", {}),)
        holds = tuple(w.Hold(id, 1, 0, "s") for id in holds)
        beat = w.Heartbeat(worker, number or next(self._beats), slots, agents, tools, holds, **fields)
        return self.tell(beat, worker).pushes

    def job(self, id, name="a", *, holder=None, waiting=False, space="s", run=None, settled=0, near=None):
        kind, held = "tool" if name == "t" else "agent", holder is not None
        has_slot = held and not waiting
        self.tell(
            JobChanged(space, run or id, id, kind, name, +held, holder, not held, has_slot, settled, near)
        )

    def wait(self, seconds):
        self.seconds += seconds
        self.tell(Tick())
        self._timers.save(self._dispatcher.tickets(), self.unrecovered)

    def why(self, id):
        (wait,) = self.tell(Explain([WaitForWorker(id, "turn", id, "a worker")]))
        return wait.waits_for, wait.deadline

    @property
    def offers(self):
        return [(worker, push.job) for worker, push in self.pushes if isinstance(push, w.Offered)]


@pytest.fixture
async def desk():
    return Desk()


@pytest.mark.parametrize(("slots", "own", "offered"), [(2, 9, "12"), (9, 1, "13"), (9, 9, "123")])
async def test_turns_are_offered_up_to_the_workers_slots_and_each_agents(desk, slots, own, offered):
    desk.beat(slots=slots, own=own)
    for id, agent in zip("123", "aab", strict=True):
        desk.job(id, agent)
    assert desk.offers == [("w", id) for id in offered]


async def test_a_trees_jobs_are_passed_over_until_its_last_halt_has_ended(desk):
    desk.job("1", run="tree~1")
    desk.job("2", run="tree~1", space="other")
    desk.job("3")
    desk.tell(HaltBegan(("s", "tree")))
    desk.tell(HaltBegan(("s", "tree")))
    desk.beat(slots=9)
    desk.tell(HaltEnded(("s", "tree")))
    assert desk.offers == [("w", "3"), ("w", "2")]
    desk.tell(HaltEnded(("s", "tree")))
    assert desk.offers[2:] == [("w", "1")]


async def test_a_turn_that_waits_holds_no_slot(desk):
    desk.beat()
    desk.job("1", holder="w")
    desk.job("2")
    assert desk.offers == []
    desk.job("1", holder="w", waiting=True)
    assert desk.offers == [("w", "2")]


async def test_a_call_needs_no_slot_and_goes_to_the_worker_of_its_turn(desk):
    desk.beat("idle")
    desk.beat("full")
    desk.job("1", holder="full")
    desk.job("call", "t", near="full")
    assert desk.offers == [("full", "call")]


async def test_spaces_then_trees_are_served_in_rotation(desk):
    for id in ("big~1", "big~2", "big~3", "small"):
        desk.job(id)
    desk.job("other", space="another")
    desk.beat(slots=9)
    assert [id for _, id in desk.offers] == ["big~1", "other", "small", "big~2", "big~3"]


async def test_a_heartbeat_renews_only_what_it_lists(desk):
    desk.job("kept", holder="w")
    desk.job("forgotten", holder="w")
    desk.wait(9)
    desk.beat(holds=["kept"])
    assert desk.expired == []
    desk.wait(1)
    assert desk.expired == [JobExpired("forgotten", 1, "worker_lost")]


async def test_a_heartbeats_reply_repeats_the_outcomes_cancels_and_offers_that_are_owed(desk):
    desk.beat(slots=9)
    desk.job("held", holder="w", settled=2)
    desk.job("ended", holder="w")
    desk.tell(JobEnded("ended"))
    desk.job("new")
    assert ("w", w.Cancelled("ended", 1)) in desk.pushes
    assert desk.beat(slots=9, holds=["held", "ended"]) == (
        w.Settled("held", 2),
        w.Cancelled("ended", 1),
        w.Offered("s", "new", "new", 1, "agent", "a"),
    )


async def test_a_late_heartbeat_does_not_undo_a_drain(desk):
    desk.beat(number=2, draining=True)
    desk.beat(number=1)
    desk.job("1")
    assert desk.offers == []


@pytest.mark.parametrize(
    "leave",
    [lambda desk: desk.wait(11), lambda desk: desk.beat("first", draining=True)],
    ids=["dies", "drains"],
)
async def test_an_offer_that_a_worker_will_not_take_goes_to_another(desk, leave):
    desk.beat("first")
    desk.job("1")
    leave(desk)
    desk.beat("second")
    assert desk.offers == [("first", "1"), ("second", "1")]


async def test_a_spare_slot_goes_to_a_space_that_has_no_turn_running(desk):
    desk.beat(spare_slots=2)
    for id in ("a1", "a2", "b1", "b2", "c1", "d1"):
        desk.job(id, space=id[0])
    assert [id for _, id in desk.offers] == ["a1", "b1", "c1"]


@pytest.mark.parametrize("name", ["a", "t"], ids=["turn", "call"])
async def test_what_was_offered_to_a_worker_that_is_blocked_goes_to_another(desk, name):
    desk.beat("first", slots=9, warm=(("s", "1", "a"),))
    desk.job("1", name, near="first")
    desk.beat("second", slots=2)
    desk.beat("first", slots=9, warm=(("s", "1", "a"),), blocked=True)
    desk.job("2", name, near="first")
    assert desk.offers == [("first", "1"), ("second", "1"), ("second", "2")]


async def test_turns_wait_for_the_only_worker_while_it_is_blocked(desk):
    desk.beat(blocked=True)
    desk.job("1")
    for _ in range(10):
        desk.wait(5)
        desk.beat(blocked=True)
    assert (desk.offers, desk.expired) == ([], [])
    assert desk.why("1")[0] == "a worker whose event loop is blocked"
    desk.beat()
    assert desk.offers == [("w", "1")]


async def test_a_turn_that_no_worker_offers_expires_when_why_says(desk):
    desk.job("1")
    desk.wait(29)
    assert (desk.why("1"), desk.expired) == (("a worker that offers a", 30), [])
    desk.wait(1)
    assert desk.expired == [JobExpired("1", 0, "no_worker")]


async def test_a_queued_turn_waits_for_a_worker_only_while_none_offers_its_agent(desk):
    desk.job("1")
    desk.wait(25)
    assert desk.stored == {TIMER_CLOCK: 25, "1/0/slot": 0, "1/0/worker": 0}
    desk.beat(blocked=True)
    desk.wait(1)
    assert desk.stored == {TIMER_CLOCK: 26, "1/0/slot": 0}
    desk.wait(9)
    desk.beat(draining=True)
    assert desk.why("1") == ("a worker that offers a", 65)
    desk.wait(29)
    assert (desk.stored["1/0/worker"], desk.expired) == (35, [])
    desk.wait(1)
    assert desk.expired == [JobExpired("1", 0, "no_worker")]


async def test_a_lease_runs_out_before_the_deadline_that_its_job_had_in_the_queue(desk):
    desk.job("1")
    desk.wait(1)
    desk.job("1", holder="w")
    desk.wait(10)
    assert desk.expired == [JobExpired("1", 1, "worker_lost")]


async def test_a_lease_is_stored_only_while_its_heartbeat_is_late(desk):
    desk.wait(5)
    desk.job("1", holder="w")
    for end_lateness in (lambda: desk.beat(holds=["1"]), lambda: desk.tell(JobEnded("1"))):
        renewed_at = desk.seconds
        desk.wait(1)
        assert desk.stored == {}
        desk.wait(1)
        assert desk.stored == {TIMER_CLOCK: desk.seconds, "1/1/lease": renewed_at}
        end_lateness()
        desk.wait(0)
        assert desk.stored == {}


async def test_ticks_pass_over_jobs_that_only_wait(desk, monkeypatch):
    desk.beat()
    desk.job("held", holder="w")
    desk.job("queued")
    desk.wait(2)
    desk.beat(holds=["held"])
    desk.wait(0)
    monkeypatch.delattr(Ticket, "deadline")
    monkeypatch.delattr(Ticket, "timers")
    for _ in range(5):
        desk.wait(1)
        desk.beat(holds=["held"])


async def test_a_turn_that_finds_no_slot_expires_when_why_says(desk):
    desk.job("1", holder="w")
    desk.job("2")
    for _ in range(20):
        desk.beat(holds=["1"])
        assert (desk.why("2"), desk.expired) == (("a free slot", 100), [])
        desk.wait(5)
    assert desk.expired == [JobExpired("2", 0, "no_slot")]


@pytest.mark.parametrize("change", ["ended", "waiting"])
async def test_after_an_exception_in_mid_change_slots_queues_and_deadlines_are_right(
    desk, monkeypatch, change
):
    desk.beat()
    desk.job("1", holder="w")
    desk.job("2")
    desk.job("3")
    desk.job("elsewhere", holder="gone")
    desk.wait(9)
    desk.beat(holds=["1"])

    def fail_once(*_):
        monkeypatch.undo()
        raise ValueError

    desk.errors = 1
    monkeypatch.setattr(KnownWorker, "count_slots", fail_once)
    desk.tell(JobEnded("1")) if change == "ended" else desk.job("1", holder="w", waiting=True)
    desk.wait(1)
    assert desk.offers == [("w", "2")]
    assert desk.expired == [JobExpired("elsewhere", 1, "worker_lost")]


async def test_turns_that_nobody_offers_add_nothing_to_the_cost_of_dispatching_others(monkeypatch):
    desk, searches, freest = Desk(), [], Workers.freest
    desk.beat()
    for number in range(50):
        desk.job(f"stray{number}", f"misspelt{number}")
    monkeypatch.setattr(Workers, "freest", lambda *given: searches.append(given[1:]) or freest(*given))
    desk.job("wanted")
    assert (desk.offers, searches) == ([("w", "wanted")], [("agent", "a"), ("agent", "a", "s")])
