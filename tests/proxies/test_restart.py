"""One run on three screens, through a crash of the broker and its gateway."""

import re

import pytest
from playwright.async_api import expect

import runwire
from runwire_broker.testing import serving
from tests.support.gateway import local_token
from tests.support.nginx import EXAMPLE, nginx
from tests.support.processes import BrokerProcess
from tests.support.puppet import Puppet, idle, says, texts
from tests.support.terminal_ui import terminal_ui

WORDS = [f"w{number:02}" for number in range(30)]
BEFORE, DURING, AFTER = (" ".join(WORDS[first : first + 10]) + " " for first in (0, 10, 20))


def words(text):
    return re.findall(r"w\d\d", text)


@pytest.mark.needs("chromium", "nginx")
async def test_the_console_the_terminal_and_a_python_view_end_equal(tmp_path, front, origin, page, worker):
    puppet, banner = Puppet(worker), page.get_by_role("alert").filter(has_text="Cut off")
    answer = page.get_by_role("article", name="helper")
    async with (
        BrokerProcess(tmp_path / "data", allowed_origins=origin) as broker,
        nginx(tmp_path / "nginx", EXAMPLE, front, broker.http_url),
        serving(worker, broker.url),
        runwire.connect(broker.url) as client,
    ):
        run = await client.create_run("chat-1", agents=["helper"])
        await client.workspace("console").open_tab(run=run)
        await page.goto(f"{origin}/#token={local_token()}")
        async with terminal_ui(broker.url) as terminal, run.watch() as view:
            await run.send("Count")
            turn = await puppet.turn()
            await turn.write(BEFORE)
            await run.send("Then rest", mode="queue")
            await view.until(says(BEFORE))
            await terminal.shows("w09", "Then rest")
            await expect(answer).to_contain_text(BEFORE.strip())

            await broker.kill()
            await turn.write(DURING)
            await expect(banner).to_be_visible()
            await terminal.shows("Cut off", "w09")
            await view.until(lambda _: not view.live)

            await broker.start()
            await turn.finish(AFTER)
            await (await puppet.turn()).finish("Resting")
            state = await view.until(lambda state: idle(state) and not state.pending)

            assert texts(state) == ["Count", BEFORE + DURING + AFTER, "Then rest", "Resting"]
            assert state == await run.state()

            frame = await terminal.shows("Resting", without=["Cut off", "running"])
            assert (words(frame), frame.count("Then rest")) == (WORDS, 1)

            await expect(page.get_by_role("article")).to_contain_text([text.strip() for text in texts(state)])
            await expect(banner.or_(page.get_by_role("button", name="Stop"))).to_have_count(0)
            assert words(await answer.first.inner_text()) == WORDS
            await expect(page.get_by_text("Then rest")).to_have_count(1)
            await page.get_by_role("button", name="Inspector").click()
            position = f"{state.position.epoch} · {state.position.seq}"
            await expect(page.get_by_role("complementary", name="Inspector")).to_contain_text(position)
