"""One seed: the real broker, workers and clients, through a storm of faults and the calm after it."""

import asyncio
import gc
import logging
import math
import random
from contextlib import ExitStack, suppress
from itertools import count
from unittest.mock import patch

from msgspec.structs import replace

import runwire
from runwire import importing
from runwire_actors.actors.topic import TopicActor
from runwire_actors.records.store import StoreError, StoreFull
from runwire_actors.rules.run.lifecycle import deleting
from runwire_actors.rules.run.long_work import erasing, forking, late_indexing
from runwire_actors.rules.run.transcript import streaming
from runwire_actors.services import journal, long_work
from runwire_actors.services.change_log import reading
from runwire_broker.server import Server
from runwire_protocol.limits import DAY_S, Limits
from tests.simulation import audit
from tests.simulation import checker as promise
from tests.simulation.agents import make_worker
from tests.simulation.change_log.consumers import Consumers, Lease
from tests.simulation.change_log.ledger import Ledger
from tests.simulation.disk import Disk
from tests.simulation.network import Network
from tests.simulation.people.author import SCRIBES, Author
from tests.simulation.people.editors import EDITORS, TALKERS, Editor
from tests.simulation.people.users import RUNS, WATCHED, Screen, answer, connect, create
from tests.simulation.world import UNHANDLED_ERROR, World

STORM_S = 5
CONVERGE_S = 2
CUT_OFF_NOTICED_S = 3
SETTLE_S = 120
LOG_S = (0.5, 2, DAY_S, DAY_S, DAY_S)
"""How long the change log keeps an entry. Each seed picks one."""
CASTS = (TALKERS, EDITORS, TALKERS, None)
"""The seeds take these in rotation: two users of one kind who race, or with None the author alone."""
FAULTS = ["kill_broker"] * 2 + [
    "pause_broker",
    "fill_disk",
    "kill_worker",
    "pause_worker",
    "drain_worker",
    "quit_worker",
    "cut_off",
]
LIMITS = Limits(
    lease_s=1.6,
    silence_s=2.5,
    tool_timeout_s=3,
    no_worker_s=3,
    idle_s=1.6,
    buffer_chars=20,
    inline_bytes=1024,
    max_versions=3,
    snapshot_messages=6,
    snapshot_bytes=32 * 1024,
)


class Simulation:
    def __init__(self, seed):
        world = self.world = World(seed)
        self.checker = promise.Checker(world, LIMITS)
        self._ledger = Ledger(self.checker)
        self._limits = replace(LIMITS, log_days=world.random.choice(LOG_S) / DAY_S)
        self.network, self.disk = Network(world), Disk(world, self.checker.stored, self._ledger)
        self._consumers = Consumers(world, self.network, self.checker, self._ledger)
        self.promised = []
        self.screen = Screen(self.checker)
        self._ids = random.Random(seed)
        habits, numbers = CASTS[seed % len(CASTS)], count()
        self._author = None if habits else Author(world, self.checker)
        self._people = (
            [Editor(name, world, self.checker, self.promised, numbers, habits) for name in ("alice", "bob")]
            if habits
            else [self._author]
        )

    def run(self):
        """Play the seed, and return the violation that it shows, if any."""
        world = self.world
        with ExitStack() as patches:
            patches.enter_context(patch("time.time", world.wall))
            patches.enter_context(patch("secrets.token_hex", lambda size: self._ids.randbytes(size).hex()))
            patches.enter_context(patch("runwire.transport.connection.keys_of"))
            patches.enter_context(patch.object(deleting, "CHILDREN_DELETED_AT_ONCE", 2))
            patches.enter_context(patch("runwire.transport.request_queue.NodeSockets", self.network.link))
            patches.enter_context(patch.object(logging.getLogger("runwire"), "handle", self._logged))
            patches.enter_context(patch.object(journal, "MERGE_AFTER_BYTES", 400))
            patches.enter_context(patch.object(streaming, "DELTA_RECORD_BYTES", 100))
            patches.enter_context(patch.multiple(erasing, CHUNK_RECORDS=4, CHUNK_MESSAGES=2))
            patches.enter_context(patch.multiple(forking, CHUNK_RECORDS=2, CHUNK_MESSAGES=2))
            patches.enter_context(patch.object(late_indexing, "CHUNK_MESSAGES", 4))
            patches.enter_context(patch.object(long_work, "CHUNK_BYTES", 200))
            patches.enter_context(patch.object(importing, "MAX_APPENDED", 2))
            patches.enter_context(patch.multiple(reading, SPACES_PER_BATCH=2, RECORDS_PER_BATCH=16))
            patches.enter_context(patch("runwire.sync.change_reader._NodeFeed", Lease))
            patches.enter_context(
                patch.object(TopicActor, "record", self._ledger.witnessing(TopicActor.record))
            )
            gc.disable()  # or a dead process's `finally` could run at a moment that the seed does not decide
            patches.callback(gc.enable)
            fate = world.start("fate", self._play())
            try:
                world.run(until=fate.main.done)
                if not world.violation and (error := fate.main.exception()):
                    world.fail(UNHANDLED_ERROR, fate.name, repr(error))
            finally:
                world.end()
        return world.violation

    def _logged(self, record):
        message = record.getMessage()
        self.world.say("logs", message)
        if record.levelno >= logging.ERROR and " is full" not in message:
            self.world.fail(UNHANDLED_ERROR, message)

    async def _play(self):
        world, network, people = self.world, self.network, self._people
        self._start_broker()
        await self._consumers.start()
        self._workers = [self._start_worker() for _ in range(2)]
        async with connect() as client:
            for run in RUNS:
                await create(client, run, world.random)
        self._screen = world.start("screen", self.screen.live(), skew_s=-300)
        await self._until(lambda: self.screen.ready)
        for user in people:
            world.start(user.name, user.live(), skew_s=world.random.uniform(-99, 99))

        network.trouble, network.broadcast_trouble = world.random.choice(
            [(0, 0.1), (0.03, 0.3), (0.15, 0.15)]
        )
        consumers_storm = asyncio.create_task(self._consumers.storm(STORM_S + CONVERGE_S))
        await self._storm()
        await self._check_that_views_catch_up()
        for user in people:
            user.acting = False
        network.broadcast_trouble = 0.5
        async with connect() as client:
            await self._settle(client, [task for user in people for task in user.tasks])
            network.broadcast_trouble = 0
            heads = dict(self.checker.heads)
            await asyncio.sleep(CONVERGE_S)
            await self._audit(client, heads)
        await consumers_storm
        for process in world.processes:  # workers too: a replaced agent that writes on would wake its run
            process.alive &= process in (self._broker, asyncio.get_running_loop(), *self._consumers.processes)
        await asyncio.gather(
            asyncio.sleep(LIMITS.silence_s + LIMITS.idle_s + 1),  # an abandoned import lasts `silence_s`
            self._consumers.audit(self._server, self.disk),
        )
        audit.check_nothing_is_left(self.checker, self._server.runtime, self.disk)

    async def _until(self, condition):
        while not condition():
            await asyncio.sleep(0.05)

    async def _storm(self):
        world, faults, end = self.world, {}, self.world.now + STORM_S
        rate = world.random.choice([0.8, 1.5, 3] if self._author else [0.3, 0.8, 1.5])
        while (wait := world.random.expovariate(rate)) < end - world.now:
            await asyncio.sleep(wait)
            name, index = world.random.choice(FAULTS), world.random.randrange(2)
            victim = (name.partition("_")[2], index if "worker" in name else 0)
            if victim not in faults or faults[victim].done():
                world.say(name, index)
                faults[victim] = asyncio.create_task(getattr(self, f"_{name}")(index))
        await asyncio.sleep(end - world.now)
        await asyncio.gather(*faults.values())
        world.say("the storm is over")

    async def _a_while(self):
        await asyncio.sleep(self.world.random.uniform(0, self.world.random.choice([0.2, 3.5])))

    def _start_broker(self):
        async def serve():
            self._server = Server(self.disk, self._limits, self.network.to_client, broadcast)
            self._server.events_port = 1
            self.network.attach(self._server)
            await self._server.run()

        def broadcast(frame):
            self.checker.published(frame)
            self.network.broadcast(frame)

        self._broker = self.world.start("broker", serve())

    def _start_worker(self):
        worker = make_worker(self.world, self.checker)
        for name in SCRIBES if self._author else ():
            worker.agent(self._author.answer, name=name)
        return worker, self.world.start(f"worker{len(self.world.processes)}", worker.serve())

    async def _a_bad_moment(self):
        if self.world.chance(0.5):  # the moments between two commits are too few for chance to find
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self.disk.next_unfinished_change()

    async def _kill_broker(self, _):
        await self._a_bad_moment()
        self._broker.alive = False
        await self._a_while()
        if self.world.chance(0.2):
            self.world.say("the store is marked as restored")
            await self.disk.mark_restored()
            self.checker.restored.update(self.checker.turns)
        self._start_broker()

    async def _pause(self, process):
        process.paused = True
        await self._a_while()
        process.paused = False

    async def _pause_broker(self, _):
        await self._pause(self._broker)

    async def _fill_disk(self, _):
        """The broker sees it coming, as on SQLite, or learns of it from a commit."""
        await self._a_bad_moment()
        if self.world.chance(0.3):
            self.disk.room = 0
        else:
            self.disk.failing = self.world.random.choice([StoreError, StoreFull])
        await self._a_while()
        self.disk.failing, self.disk.room = None, math.inf

    async def _kill_worker(self, index):
        self._workers[index][1].alive = False
        await self._a_while()
        self._workers[index] = self._start_worker()

    async def _pause_worker(self, index):
        await self._pause(self._workers[index][1])

    async def _drain_worker(self, index):
        worker, process = self._workers[index]
        process.create_task(worker.drain(timeout_s=1))
        self._workers[index] = self._start_worker()

    async def _quit_worker(self, index):
        self._workers[index][1].main.cancel()
        self._workers[index] = self._start_worker()

    async def _cut_off(self, _):
        self.network.cut.add(self._screen)
        began = self.world.now
        await self._a_while()
        if self.world.now - began > CUT_OFF_NOTICED_S:
            self.checker.require(not self.screen.tab.live, promise.LOOKS_WORKING, "a cut-off view looks live")
        self.network.cut.discard(self._screen)

    async def _check_that_views_catch_up(self):
        """Two seconds after the faults end, each view has all that had been published by then."""
        self.network.trouble = self.network.broadcast_trouble = 0
        heads = dict(self.checker.heads)
        await asyncio.sleep(CONVERGE_S)
        for topic, view in self.screen.views.items():
            position, (epoch, seq) = view.state.position, heads.get(topic, ("", 0))
            behind = position.epoch == epoch and position.seq < seq
            self.checker.require(view.live and not behind, promise.CONVERGES, topic, "is stuck at", position)

    async def _settle(self, client, tasks):
        """Answer every question, and wait for all work to end."""
        deadline = self.world.now + SETTLE_S
        while (
            busy := [row for row in await client.list_runs(limit=10_000) if row.activity != "idle"]
        ) or not all(task.done() for task in tasks):
            for run in [client.run(row.id) for row in busy if row.activity == "waiting_for_user"]:
                with suppress(runwire.RunwireError):
                    for question in (await run.state()).questions:
                        await answer(run, question, self.checker, "fate")
            if self.world.now > deadline:
                waits = [await client.run(row.id).why() for row in busy]
                self.world.fail(
                    promise.NOT_STRANDED, "work never ends:", waits, [t for t in tasks if not t.done()]
                )
            await asyncio.sleep(0.5)
        await asyncio.sleep(0.5)
        if any(row.activity != "idle" for row in await client.list_runs(limit=10_000)):
            await self._settle(client, tasks)  # a child's answer was between two runs

    async def _audit(self, client, heads):
        """A topic that has moved since `heads`, as late usage moves it, has not had its two seconds."""
        shown = {topic: view.state for topic, view in self.screen.views.items()}
        tab_shows = self.screen.tab.state
        runs = await audit.read_everything(self.checker, client)
        async with client.watch_runs() as feed, client.workspace("alice").watch() as tabs:
            fresh = {f"run/{id}": runs[id][1] for id in WATCHED} | {
                "feed": feed.state,
                "workspace/alice": tabs.state,
            }
        moved = {topic for topic, head in self.checker.heads.items() if head != heads.get(topic)}
        for topic, state in [each for each in shown.items() if each[0] not in moved]:
            if state.position.epoch != fresh[topic].position.epoch:  # its actor was evicted just now
                state = replace(state, position=fresh[topic].position)
            self.checker.require(
                state == fresh[topic], promise.CONVERGES, topic, "shows", state, "not", fresh[topic]
            )
        rows = {row for row, _, _ in runs.values()}
        self.checker.require(set(shown["feed"].runs) == rows, promise.CONVERGES, "the feed is not", rows)
        bound = (await client.workspace("alice").tab("left").resolve()).state
        self.checker.require(
            tab_shows == bound or (bound and f"run/{bound.id}" in moved),
            promise.FINDS_ITS_RUN,
            "a tab shows",
            tab_shows,
            "not",
            bound,
        )
        audit.check_runs(self.checker, runs)
        audit.check_reports(self.checker, runs)
        audit.check_usage(self.checker, runs, self.disk)
        audit.check_promised(self.checker, runs, self.promised)
        audit.check_erased(self.checker, self.disk)
        if self._author:
            await self._author.audit(client, runs, self.disk)
