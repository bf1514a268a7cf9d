"""A connection's command ids, and the errors of a connection that cannot serve."""

import pytest

import runwire
from runwire_protocol.commands import UpdateRun


@pytest.mark.parametrize(("version", "older"), [(b"\x01", "broker"), (b"\x03", "client")])
async def test_a_broker_of_another_version_fails_the_call_and_names_the_side_to_upgrade(
    broker, client, monkeypatch, version, older
):
    send = broker._server._send
    monkeypatch.setattr(broker._server, "_send", lambda peer, frame: send(peer, version + frame[1:]))
    with pytest.raises(runwire.RunwireError, match=f"Upgrade the {older}") as refusal:
        await client.list_runs()
    assert refusal.value.code == "unsupported_version"


async def test_a_closed_connection_says_so(broker):
    async with runwire.connect(broker.url) as client:
        pass
    with pytest.raises(runwire.RunwireError, match="connection is closed"):
        await client.list_runs()


async def test_a_command_is_carried_out_once_for_each_command_id(client):
    run = await client.create_run("chat", agents=["nobody"])
    command = UpdateRun("chat", title="First")
    connection = client._subscriptions.connection
    await connection.request("default", command, command_id="one")
    await run.update(title="Second")
    await connection.request("default", command, command_id="one")
    assert (await run.state()).title == "Second"
    await connection.request("default", command, command_id="two")
    assert (await run.state()).title == "First"
