"""Consumers of the change log that are slow, killed, paused and closed, and the checks of what they get."""

import asyncio
from collections import Counter, defaultdict
from contextlib import aclosing, suppress

from msgspec import msgpack
from msgspec.structs import astuple

import runwire
from runwire.sync.change_reader import _NodeFeed
from runwire_actors.records.changes import ConsumerCursor
from runwire_actors.records.keys import CURSORS
from tests.simulation.checker import BILLED
from tests.simulation.network import LONGEST_DELAY_S
from tests.simulation.people.users import connect

IN_ORDER = "A consumer gets every entry, in order"
ONE_READER = "One reader at a time has a space"
CATCHES_UP = "A consumer catches up"

KINDS = {"billing": None, "turns": ("turn_ended", "run_deleted")}
READERS = ("billing", "billing", "turns")
FAULTS = ("kill", "close", "pause", "pause", "cut off", "cut off")
CATCH_UP_S = 20


class Lease(_NodeFeed):
    """A reader's feed that counts how often its lease has run out, by the reader's own clock."""

    _until, _renewed_late = 0.0, 0

    @property
    def leased_until(self):
        return self._until

    @leased_until.setter
    def leased_until(self, until):
        self._renewed_late, self._until = self.lapses(), until

    def lapses(self):
        return self._renewed_late + (self._until <= asyncio.get_running_loop().time())


class Consumers:
    def __init__(self, world, network, checker, ledger):
        self._world, self._checker, self._require, self._ledger = world, checker, checker.require, ledger
        self._network = network
        self._is_calm = False
        self._slowness = world.random.choice([0.1, 0.7])
        self._is_paced = world.chance(0.3)
        self._got = {name: {} for name in READERS}
        """By name and id, each change in the order in which it first came."""
        self._passed = Counter()
        """By space and name, how many of the stored entries have come, or had no need to."""
        self._holds = defaultdict(dict)
        """By space and name, and then by process: its lease, and the lapses of that when it got an entry."""

    async def start(self):
        """A new name starts at the oldest entry, so the names must be stored before any entry expires."""
        self.processes = [self._start_reader(name) for name in READERS]
        while len(self._ledger.names) < len(self._got):
            await asyncio.sleep(0.05)
        self._world.start("neighbour", self._use_another_space())

    def _start_reader(self, name):
        world = self._world
        return world.start(
            f"{name}{len(world.processes)}", self._read(name), skew_s=world.random.uniform(-99, 99)
        )

    async def _use_another_space(self):
        async with connect(space="other") as client:
            while not self._is_calm:
                with suppress(runwire.RunwireError):
                    await (await client.create_run(agents=["nobody"])).delete()
                await asyncio.sleep(self._world.random.uniform(0, 4))

    async def _read(self, name):
        world, process = self._world, asyncio.get_running_loop()
        async with connect() as client:
            admin = client.admin
            follow = admin._changes(name, KINDS[name], paced=True) if self._is_paced else None
            async with aclosing(follow or admin.changes(name, KINDS[name])) as changes:
                try:
                    async for change in changes:
                        self._check_hold(name, change, process, client)
                        self._check_change(name, change)
                        if not self._is_calm and world.chance(self._slowness):
                            await asyncio.sleep(
                                world.random.uniform(0, world.random.choice([0.05, 0.2, 0.6]))
                            )
                        del self._holds[change.space, name][process]
                        await change.ack()
                finally:
                    for holds in self._holds.values():
                        holds.pop(process, None)

    async def storm(self, duration_s):
        end = self._world.now + duration_s
        await asyncio.gather(*(self._trouble(index, end) for index in range(len(READERS))))
        self._is_calm = True

    async def _trouble(self, index, end):
        """Most faults wait until the reader has an entry in hand."""
        world = self._world
        while world.now < end:
            await asyncio.sleep(world.random.uniform(0.05, 0.3))
            process = self.processes[index]
            if not world.chance(0.4 if any(process in holds for holds in self._holds.values()) else 0.02):
                continue
            fault = world.random.choice(FAULTS)
            world.say(fault, process.name)
            process.alive, process.paused = fault != "kill", fault == "pause"
            if fault == "close":
                process.main.cancel()
            elif fault == "cut off":
                self._network.cut.add(process)
            await asyncio.sleep(world.random.uniform(0, 3))
            process.paused = False
            self._network.cut.discard(process)
            if fault in ("kill", "close"):
                self.processes[index] = self._start_reader(READERS[index])

    # What a reader is given

    def _check_hold(self, name, change, process, client):
        self._world.say("gets", change.kind, change.space, change.position)
        holds = self._holds[change.space, name]
        for other, (lease, lapses) in holds.items():
            has_it = other.alive and lease.lapses() == lapses
            self._require(not has_it, ONE_READER, process.name, "gets", change, "beside", other.name)
        (reader,) = client.admin._subscriptions.change_readers
        (lease,) = reader._feeds.values()
        self._require(self._world.now < lease.leased_until, ONE_READER, change, "comes without a lease")
        holds[process] = lease, lease.lapses()

    def _check_change(self, name, change):
        first = self._got[name].setdefault(change.id, change)
        if first is not change:
            self._require(first == change, IN_ORDER, first, "comes again as", change)
            self._checker.seen["change repeated"] += 1
            return
        if change.kind == "gap":
            is_due = change.position in self._ledger.overdue[change.space, name]
            self._require(is_due, IN_ORDER, name, "has missed nothing, and gets", change)
            self._checker.seen["gap"] += 1
        else:
            stored = self._ledger.by_id.get(change.id)
            self._require(stored and astuple(stored) == astuple(change), IN_ORDER, change, "is not", stored)
            owed = self._owed(name, change.space)
            self._require(owed is stored, IN_ORDER, name, "gets", change, "in place of", owed)
        entries, key = self._ledger.entries[change.space], (change.space, name)
        while self._passed[key] < len(entries) and entries[self._passed[key]].position <= change.position:
            self._passed[key] += 1

    def _owed(self, name, space):
        """The first entry that a consumer wants, and has had neither itself nor a gap for."""
        later = self._ledger.entries[space][self._passed[space, name] :]
        return next((entry for entry in later if entry.kind in (KINDS[name] or [entry.kind])), None)

    # The last word

    async def audit(self, server, disk):
        await asyncio.sleep(LONGEST_DELAY_S)  # a dead worker's usage may still be on its way
        deadline = self._world.now + CATCH_UP_S
        while unfinished := self._unfinished(server, disk):
            self._require(self._world.now < deadline, CATCHES_UP, *unfinished)
            await asyncio.sleep(0.25)
        for process in self.processes:
            process.alive = False
        changes = self._got["billing"].values()
        if not any(change.kind == "gap" for change in changes):
            billed = Counter(change.model for change in changes if change.kind == "usage_added")
            is_exact = billed.keys() >= self._checker.acknowledged_usage and {*billed.values()} <= {1}
            self._require(is_exact, BILLED, billed, "is not", self._checker.acknowledged_usage)

    def _unfinished(self, server, disk):
        owed = [self._owed(name, space) for name in self._got for space in self._ledger.entries]
        lags = [lag for lag in server.runtime.consumers.lags().values() if any(astuple(lag))]
        cursors = [row[0] for key, row in disk.rows.items() if key[1] == CURSORS]
        held = [each for each in cursors if msgpack.decode(each, type=ConsumerCursor).holder]
        return [*filter(None, owed), *lags, *held]
