from unittest.mock import AsyncMock

from runwire_actors.records.store import StoreError
from tests.support.frames import eventually


async def test_each_new_cause_of_an_outage_is_logged_once(broker, monkeypatch, caplog):
    server, causes = broker._server, ["shut down", "refused", "refused", "wrong password", "wrong password"]
    monkeypatch.setattr("runwire_broker.supervisor.RETRY_S", 0)
    monkeypatch.setattr(
        server._ownership, "begin_term", begin := AsyncMock(side_effect=[*map(StoreError, causes), 0])
    )
    server.runtime.fail(StoreError("shut down"))
    await eventually(lambda: begin.call_count > len(causes))
    logged = [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
    assert len(logged) == 3
    assert all(cause in line for cause, line in zip(dict.fromkeys(causes), logged, strict=True))
