"""A broker that is told to stop does, whatever else happens in that instant."""

import asyncio

import pytest

from runwire_actors.records.store import StoreError
from runwire_broker import Broker
from runwire_broker.cluster.ownership import Reassigned, SoleOwnership


@pytest.mark.parametrize("error", [Reassigned, StoreError])
@pytest.mark.parametrize("turns_between", range(4))
async def test_a_broker_stops_though_its_term_ends_just_then(tmp_path, monkeypatch, error, turns_between):
    ends = []

    async def keep(ownership):
        ends.append(end := asyncio.Event())
        await end.wait()
        raise error

    monkeypatch.setattr(SoleOwnership, "keep_term", keep)
    async with asyncio.timeout(10), Broker(data=tmp_path):
        ends[0].set()
        for _ in range(turns_between):
            await asyncio.sleep(0)
    assert len(ends) == 1
