"""A trace is stored with its work, so the node that takes a space over goes on with it."""

import asyncio

import pytest

import runwire
from runwire import ToolCall
from runwire_broker import Gateway, Identity
from runwire_broker.gateway.hosting import hosting
from runwire_broker.testing import serving
from tests.support.postgres import LONG_LEASE_S, cluster, settled, space_on
from tests.support.processes import BrokerProcess
from tests.support.spans import SECRET, SEND, TRACE_ID, TRACEPARENT, verdict

pytestmark = pytest.mark.needs("postgres")


@pytest.fixture
async def nodes(database, tmp_path, monkeypatch):
    """Three nodes. The last is a process, whose lease is short."""
    monkeypatch.setattr("runwire_broker.cluster.leases.MAX_RENEWAL_INTERVAL_S", 0.05)
    async with (
        cluster(database, 2, node_lease_s=LONG_LEASE_S) as others,
        BrokerProcess(tmp_path, store=database, http="", node_lease_s=3) as last,
    ):
        yield [*others, last]


async def test_a_trace_stays_whole_when_the_owner_of_its_space_is_killed_mid_turn(spans, nodes, web):
    victim = nodes[-1]
    space = space_on(await settled(nodes), victim.url)
    agents, tools = runwire.Worker(), runwire.Worker()
    in_tool, killed = asyncio.Event(), asyncio.Event()

    @tools.tool
    async def delegate(call: runwire.Call):
        in_tool.set()
        await killed.wait()
        return await (await call.spawn("child", SECRET)).result()

    @agents.agent
    async def child(turn):
        await killed.wait()
        return SECRET

    @agents.agent(tools=["delegate"])
    async def lead(turn):
        if not in_tool.is_set():
            await turn.spawn("child", SECRET, background=True)
            await turn.call_tools([ToolCall("delegate", {})])
        return SECRET

    async def identify(connection):
        user = connection.headers["user"]
        return Identity(space=space, subject=user, claims={"user": user})

    async with (
        serving(agents, nodes[0].url),
        serving(tools, nodes[1].url),
        hosting(Gateway(nodes[0].url, identify=identify), "127.0.0.1:0") as http,
    ):

        async def post(path, body, **headers):
            (await web.post(f"{http}/v1/runs{path}", json=body, headers=headers)).raise_for_status()

        message = {"id": "first", "text": SECRET}
        await post("", {"id": "chat", "agents": ["lead"]}, user="ann")
        await post("/chat/messages", message, user="ann", traceparent=TRACEPARENT)
        await in_tool.wait()
        await post("/chat/messages", {"text": SECRET, "mode": "queue"}, user="bob")
        await victim.kill()
        killed.set()
        await spans.all("invoke_agent lead", 3)
        await spans.all("invoke_agent child", 2)
        await post("/chat/messages", message, user="ann")  # a retry from another trace is no id_conflict

    first, queued, _ = await spans.all(SEND, 3)

    def work_under(request):
        names = {span.context.span_id: span.name for span in spans.ended}
        work = [span for span in spans.ended if span.context.trace_id == request.context.trace_id]
        assert all(verdict(span) == ("completed", None) for span in work if span is not request)
        return sorted((names[span.parent.span_id], span.name) for span in work if span is not request)

    assert f"{first.context.trace_id:032x}" == TRACE_ID
    assert work_under(first) == [
        (SEND, "invoke_agent lead"),
        ("execute_tool delegate", "invoke_agent child"),
        ("invoke_agent lead", "execute_tool delegate"),
        ("invoke_agent lead", "invoke_agent child"),
        ("invoke_agent lead", "invoke_agent lead"),
    ]
    assert work_under(queued) == [(SEND, "invoke_agent lead")]
