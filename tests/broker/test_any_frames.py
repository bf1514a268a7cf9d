"""Whatever bytes reach the server, it answers them, and no actor fails."""

import asyncio

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from runwire import Data, File, Text, ToolCall
from runwire_broker.server import Server
from runwire_protocol import admin_commands as a
from runwire_protocol import commands as c
from runwire_protocol import conversation_commands as cc
from runwire_protocol import operations as ops
from runwire_protocol import wire
from runwire_protocol import worker_commands as w
from runwire_protocol.limits import Limits
from runwire_protocol.state import Position, RunState
from tests.support.frames import envelope
from tests.support.memory_store import MemoryStore

JOB = "JOB"
"""Stands for the id of the turn that is running."""
CALL = ToolCall("look", {"path": "a"}, "call_0")
WRITE = w.Write("run", JOB, 1, 1, 1, (w.Delta("Hi"), w.Delta("Hm", "reasoning")))
OPERATIONS = [
    ops.AddPart(Data("chart", [1])),
    ops.SetState("waiting"),
    ops.SealRound((CALL,), "key"),
    ops.ReportCall(CALL),
    ops.FinishCall(JOB, "output"),
    ops.ShowProgress(JOB, "half"),
    ops.RequestApproval({"type": "object"}),
    ops.Retract(),
    ops.AwaitResource(),
    ops.AskApproval(JOB),
    ops.HoldCall(JOB),
    ops.StartCall(JOB),
    ops.HandToScreen(JOB),
    ops.Ask("Which?", ("a", "b"), {"a": 1}, "key"),
    ops.Spawn("helper", "Look", "scout", True, {"a": 1}, "key"),
    ops.StopChild("run~1"),
    ops.TakeSteering(),
    ops.SaveCheckpoint({"a": 1}),
    ops.SaveCheckpoint({"a": 1}, overwrites=True),
    ops.SetTitle("Title"),
    ops.FinishTurn("agent_failed", "No"),
    ops.HandBack(True),
    ops.CutShort(),
    ops.AnnotateAnswer({"model": "m"}),
    ops.WriteArguments("call", "tool", "{"),
    ops.Compact("So far", "first"),
]
REQUESTS = [
    c.GetHeads((("default", "run/run"),)),
    c.GetLimits(),
    c.Sync("run/run", Position("epoch", 1)),
    c.ListRuns("01800000000.000000/run", 5),
    c.CreateRun("other", ("a", "b"), "Title", "queue", "sequential", 1, True, {"a": 1}),
    c.SendMessage("run", "next", "Hi", "steer", "helper", (File("a/b", b"x"),), None, False, "me", [1], [2]),
    c.SendMessage("run", "edit", "Hi", replaces="first"),
    c.SendMessage("run", "third", "Hi", earlier=(c.Earlier("second", "Hm"),)),
    c.Regenerate("run", "me", [1], [2]),
    c.Stop("run", 1),
    c.AddContext("run", "Note"),
    c.EditPending("run", "queued", "New", "me", [1]),
    c.Recall("run", "queued"),
    c.Answer("run", "run~1~q1", True, "Note", "me", {"a": 1}),
    c.UpdateRun("run", "Title", {"a": 1}),
    c.SetAgents("run", ("a",)),
    c.Mute("run", "helper", True),
    c.Warm("run"),
    c.DeleteRun("run"),
    c.GetHistory("run", "first", 5, "helper"),
    cc.Annotate("run", "first", {"vote": 1}),
    cc.GetVersions("run", "first"),
    cc.SelectVersion("run", "first"),
    cc.DeleteMessage("run", "first"),
    cc.Fork("copy", "run", "first"),
    cc.AppendMessages("run", "import", (cc.AppendedMessage("new", "user", (Text("Hi"),)),), 0, True),
    cc.DropImport("run", "import"),
    cc.Export("run", "first"),
    cc.Search("Hi", {"a": "b"}, 5),
    c.GetMessage("run", "first", True),
    c.GetOutline("run", "first"),
    c.GetFile("run", "0" * 64),
    c.GetLinkSecret("run"),
    c.SetLinkSecret("run", "0" * 64),
    c.GetResult("run", "first"),
    c.Why("run"),
    c.GetRefusedWrites("run"),
    c.CheckRunExists("run"),
    c.GetWorkload("run"),
    c.OpenTab("ui", "tab", "run"),
    c.SaveLayout("ui", (("tab", "run"), ("empty", None))),
    c.BindTab("ui", "tab", "run"),
    c.UseTab("ui", "tab", ("helper",), c.SendMessage("any", "id", "Hi")),
    c.ForgetApproval("run", "tool"),
    c.ClaimCall("run", "call", "screen"),
    c.GiveResult("run", "call", "screen", {"a": 1}),
    c.ResolveTab("ui", "tab"),
    c.MarkRead("ui", "tab"),
    c.CloseTab("ui", "tab"),
    w.Heartbeat(
        "w", 1, 1, (w.AgentOffer("helper", 1, True),), (), (w.Hold(JOB, 1, 0, "default"),), (("a", "b", "c"),)
    ),
    c.GetMap(),
    c.GetStatus(),
    c.CheckReady(),
    c.ListWorkspaces(5),
    a.AddConsumer("billing"),
    a.ForgetConsumer("billing"),
    a.ReadChanges("consumer", "reader", "mark", ("gap",), True, True),
    a.AckChanges("consumer", "reader", 1),
    a.StopReading("consumer", "reader"),
    a.ListSpaces("a", 5),
    a.MeasureSpace(),
    w.ListOffers(),
    w.Claim("run", JOB, 1, "w", w.Traits(1, True)),
    w.Collect("run", JOB, 0),
    w.AddUsage("run", "key", JOB, 1, 1, "model"),
    *(w.Operate("run", JOB, 1, 1, 1, (operation, OPERATIONS[0])) for operation in OPERATIONS),
    WRITE,
    w.WriteMany((("default", WRITE),)),
]
ODD = [
    None,
    True,
    0,
    -1,
    2**64 - 1,
    0.5,
    float("nan"),
    "",
    "run",
    "run~1",
    "first",
    JOB,
    b"x",
    [],
    {},
    {1: 2},
]


def places(value):
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


class Line:
    """One connection to a server that has a run with a claimed turn and a queued message, and a tab."""

    async def __aenter__(self):
        self.frames = asyncio.Queue()
        self.server = Server(MemoryStore(), Limits(), lambda _, frame: self.frames.put_nowait(frame), len)
        self._serving = asyncio.create_task(self.server.run())
        self._asked = 0
        await self.server.started.wait()
        for request in (
            c.CreateRun("run", ("helper",)),
            c.OpenTab("ui", "tab"),
            c.SendMessage("run", "first", "Hello"),
            c.SendMessage("run", "queued", "More", "steer"),
        ):
            assert not (await self.ask(request)).failure
        self.job = (await self.state()).turns[0].id
        assert not (await self.ask(w.Claim("run", self.job, 1, "w", w.Traits(tools=("look",))))).failure
        return self

    async def __aexit__(self, error, *_):
        if not error:
            assert not (await self.ask(c.CreateRun("afterwards", ("helper",)))).failure
        self._serving.cancel()
        await asyncio.wait([self._serving])
        assert not self.server.counts["actor_errors"] + self.server.counts["store_failures"]

    async def send(self, frame):
        """The first reply that is not a push."""
        self.server.receive(b"peer", frame)
        while True:
            for reply in wire.unframe(await self.frames.get(), list[wire.Reply]):
                if reply.number or reply.failure:
                    return reply

    def frame(self, request):
        self._asked += 1
        return wire.frame([envelope(self._asked, request, f"id{self._asked}")])

    async def ask(self, request):
        return await self.send(self.frame(request))

    async def state(self):
        synced = wire.decode((await self.ask(c.Sync("run/run"))).result, c.Synced)
        return wire.decode(synced.snapshot, RunState)

    def encode(self, request):
        return wire.pack(request).replace(wire.pack(JOB), wire.pack(self.job))


def test_every_kind_of_request_and_operation_has_a_sample():
    assert {*map(type, REQUESTS)} == {*wire.REQUESTS}
    assert {*map(type, OPERATIONS)} == {*ops.Operation.__args__}


@settings(max_examples=150)
@given(st.randoms(use_true_random=True))
async def test_requests_with_an_odd_value_anywhere_are_answered(random):
    async with Line() as line:
        for request in random.sample(REQUESTS, 6):
            plain = msgspec.msgpack.decode(wire.pack(request))
            holder, key = random.choice([*places(plain)])
            holder[key] = random.choice([*ODD, *[holder[key]] * 8])
            reply = await line.ask(line.encode(plain))
            assert not reply.failure or reply.failure.code != "internal"


@settings(max_examples=60)
@given(st.randoms(use_true_random=True), st.binary())
async def test_damaged_frames_and_arbitrary_bytes_are_answered(random, junk):
    async with Line() as line:
        assert (await line.send(wire.VERSION + b"\x92" + junk)).failure
        for request in random.sample(REQUESTS, 12):
            frame = bytearray(line.frame(line.encode(request)))
            frame[random.randrange(4, len(frame))] = random.randrange(256)
            reply = await line.send(bytes(frame))
            assert not reply.failure or reply.failure.code != "internal"
