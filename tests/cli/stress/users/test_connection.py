from collections import Counter
from contextlib import closing, nullcontext

import pytest

import runwire
from runwire.transport.connection import Connection
from runwire_cli.stress.users.connection import RetryingConnection
from runwire_protocol.commands import Stop


@pytest.mark.parametrize("store_may_fail", [True, False])
async def test_only_a_store_fault_excuses_a_refusal_and_the_command_keeps_its_id(
    broker, monkeypatch, store_may_fail
):
    ids = []

    async def refuse_once(*_, command_id, **__):
        ids.append(command_id)
        if len(ids) == 1:
            raise runwire.RunwireError("store_unavailable", "Away.")

    monkeypatch.setattr(Connection, "request", refuse_once)
    connection = RetryingConnection(broker.url, Counter(), store_may_fail=store_may_fail)
    with closing(connection), nullcontext() if store_may_fail else pytest.raises(runwire.RunwireError):
        await connection.request("default", Stop("chat"))
    assert ids[0]
    assert ids == ids[:1] * (2 if store_may_fail else 1)
