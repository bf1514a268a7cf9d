"""What sharing a thread relies on in pykka."""

import asyncio
import threading

import pykka
import pytest

from runwire_actors.services.scheduler import MESSAGES_PER_ACTOR, MESSAGES_PER_SLICE, LoopActor, Scheduler
from tests.support.frames import eventually


class Recorder(LoopActor):
    """Notes each message. It raises one that is an exception, and pauses for one that is an event."""

    def __init__(self, scheduler, space, heard):
        super().__init__(scheduler, space)
        self.heard = heard

    def on_receive(self, message):
        if isinstance(message, BaseException):
            raise message
        if isinstance(message, asyncio.Event):
            self.pause_for(message, message.wait())
        else:
            self.heard.append(message() if callable(message) else message)

    def on_error(self, message, error):
        self.heard.append(type(error))


@pytest.fixture
def heard():
    return []


@pytest.fixture
async def spawn(heard):
    scheduler = Scheduler()
    return lambda space="space": Recorder(scheduler, space, heard)


async def test_messages_are_handled_later_in_order_and_on_the_loops_thread(spawn, heard):
    actor = spawn()
    for message in (*range(1000), threading.get_ident):
        actor.tell(message)
    assert heard == []
    await eventually(lambda: actor.at_rest)
    assert heard == [*range(1000), threading.get_ident()]


@pytest.mark.parametrize("kind", [ValueError, asyncio.CancelledError, SystemExit])
async def test_an_actor_outlives_whatever_it_raises(spawn, heard, kind):
    actor = spawn()
    actor.tell(kind())
    actor.tell("next")
    await eventually(lambda: actor.at_rest)
    assert heard == [kind, "next"]


async def test_a_paused_actor_keeps_its_mail_while_others_go_on(spawn, heard):
    paused, other, read = spawn(), spawn(), asyncio.Event()
    paused.tell(read)
    paused.tell("after")
    other.tell("meanwhile")
    await eventually(lambda: heard)
    read.set()
    await eventually(lambda: paused.at_rest)
    assert heard == ["meanwhile", "after"]


async def test_a_busy_space_starves_neither_another_space_nor_the_loop(spawn, heard):
    busy, quiet = [spawn("busy") for _ in range(50)], spawn("quiet")
    for actor in busy * 20:
        actor.tell("busy")
    quiet.tell("quiet")
    asyncio.get_running_loop().call_soon(heard.append, "loop")
    await eventually(lambda: len(heard) == 1002)
    assert heard.index("quiet") <= MESSAGES_PER_ACTOR
    assert heard.index("loop") < MESSAGES_PER_SLICE + MESSAGES_PER_ACTOR


async def test_a_halted_actor_drops_its_mail_and_takes_no_more(spawn, heard):
    halted, other = spawn(), spawn()
    halted.tell("dropped")
    halted.halt()
    other.tell("kept")
    await eventually(lambda: heard)
    assert heard == ["kept"]
    with pytest.raises(pykka.ActorDeadError):
        halted.tell("late")


async def test_asking_is_refused_because_it_would_block_every_actor(spawn):
    actor = spawn()
    with pytest.raises(TypeError, match="Use tell"):
        actor.actor_ref.ask("anything")


async def test_actors_stay_out_of_pykkas_registry(spawn):
    actor = spawn()
    assert actor.actor_ref not in pykka.ActorRegistry.get_all()
