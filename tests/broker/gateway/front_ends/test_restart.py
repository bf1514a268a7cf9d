import pytest

from tests.support.processes import BrokerProcess


@pytest.fixture
async def broker(tmp_path):
    async with BrokerProcess(tmp_path) as broker:
        yield broker


@pytest.mark.needs("node")
async def test_a_stream_goes_on_through_a_broker_restart(node, stage, broker):
    await node("await page.send('Go')")
    played = await stage.turn("Go")
    await played.write("Before. ")
    await node("await page.until('assistant: Before. ')")
    await broker.kill()
    await broker.start()
    await played.finish("After.")
    assert await node("return lines(page)") == ["user: Go", "assistant: Before. After."]
