"""A screen's call is claimed and finished over HTTP by one screen of one caller."""

import pytest

from runwire import ToolCall
from runwire_broker import Identity
from tests.support.gateway import hooked, refused
from tests.support.rounds import calling
from tests.support.stage import until

SHOW = {"name": "show", "description": "", "parameters": {}}


async def by_header(connection):
    return Identity(space="default", subject=connection.headers["user"])


@pytest.mark.parametrize("output", [None, "x" * 500_000], ids=["null", "large"])
async def test_only_the_screen_that_claimed_a_call_finishes_it(broker, client, worker, serve, output):
    results = calling(worker, ToolCall("show", {}), client_tools=True)
    await serve(worker)
    run = await client.create_run("chat", agents=["helper"])
    async with hooked(broker, identify=by_header) as web:

        def post(user, path, key="", **body):
            headers = {"user": user} | ({"idempotency-key": key} if key else {})
            return web.post(f"/v1/runs/chat/{path}", json=body, headers=headers)

        await post("ann", "messages", text="Go", tools=[SHOW])
        (call,) = (await until(run, lambda state: state.calls)).calls
        claim, result = f"calls/{call.id}/claim", f"calls/{call.id}/result"
        for key, claimed in [("first", True), ("first", True), ("second", False)]:
            assert (await post("ann", claim, key, claimant="tab")).json() == {"claimed": claimed}
        for user, screen in [("bob", "tab"), ("ann", "")]:
            assert refused(await post(user, result, output=1, claimant=screen)) == (403, "forbidden")
        assert (await post("ann", result, output=output, claimant="tab")).status_code == 204
        assert refused(await post("ann", result, output=1, claimant="tab")) == (409, "already_answered")
    state = await until(run, lambda state: state.activity == "idle")
    assert (results[0].output, state.messages[-2].author) == (output, "ann")


async def allow(identity, send):
    pass


async def test_a_float_that_javascript_writes_as_an_integer_is_taken_and_no_integer_is_rounded(
    broker, client, worker, serve
):
    large = [10**20, -123456789012345680000, 2**64 - 1]
    taken = [1e20, -1.2345678901234568e20, 2**64 - 1]
    results = calling(worker, ToolCall("show", {"n": large}), client_tools=True)
    await serve(worker)
    run = await client.create_run("chat", agents=["helper"])

    def post(path, **body):
        headers = {"user": "ann", "idempotency-key": path.rpartition("/")[2]}
        return web.post(f"/v1/runs/chat/{path}", json=body, headers=headers)

    async with hooked(broker, identify=by_header, before_send=allow) as web:
        assert refused(await post("messages", text="Go", metadata=10**20 + 1)) == (400, "invalid")
        data = [{"name": "n", "value": large}]
        assert (await post("messages", text="", data=data, metadata=large, tools=[SHOW])).is_success
        (call,) = (await until(run, lambda state: state.calls)).calls
        await post(f"calls/{call.id}/claim")
        assert (await post(f"calls/{call.id}/result", output=large)).is_success
    state = await until(run, lambda state: state.activity == "idle")
    assert state.messages[0].parts[-1].value == call.arguments["n"] == results[0].output == taken
