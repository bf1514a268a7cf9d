"""The first frame after a switch of tabs is whole, as the page keeps its tabs' views."""

import json

import pytest
from playwright.async_api import expect

pytestmark = pytest.mark.needs("chromium")

MAX_KEPT_VIEWS = 32

FIRST_FRAME = """tab => new Promise(resolve => {
  tab.click();
  requestAnimationFrame(() => {
    const texts = [...document.querySelectorAll("main :is(.bubble, .prose)")].map((text) => text.innerText);
    resolve([texts, Boolean(document.querySelector("main .spinner"))]);
  });
})"""


class PageSocket:
    """A tap on the page's WebSocket, which records the runs that it watches and can cut it off."""

    def __init__(self, page):
        self.page = page
        self.watched = set()
        self.socket = None
        self.reachable = True

    async def connect(self, socket):
        if not self.reachable:
            await socket.close()
            return
        self.socket, server = socket, socket.connect_to_server()

        def note(text):
            frame = json.loads(text)
            if frame["type"] in ("watch", "unwatch") and frame["topic"].startswith("run/"):
                (self.watched.add if frame["type"] == "watch" else self.watched.discard)(frame["topic"][4:])
            server.send(text)

        socket.on_message(note)

    async def has_received(self, text):
        await self.page.wait_for_function("text => received.includes(text)", arg=text)

    async def cut(self):
        self.reachable = False
        await self.socket.close()
        await self.page.context.set_offline(True)
        await expect(self.page.get_by_role("alert")).to_contain_text("Cut off")


@pytest.fixture
async def page_socket(page):
    page_socket = PageSocket(page)
    await page.route_web_socket("**/v1/ws", page_socket.connect)
    await page.add_init_script("""
      const parse = JSON.parse;
      window.received = "";
      JSON.parse = (text, reviver) => ((received += text), parse(text, reviver));
    """)
    return page_socket


def first_frame(ui, name):
    return ui.tabs.get_by_text(name, exact=True).evaluate(FIRST_FRAME)


async def idle_runs(client, count):
    return [await client.create_run(f"idle-{number}", agents=["helper"]) for number in range(count)]


@pytest.mark.parametrize("offline", [False, True])
@pytest.mark.parametrize("visited", [False, True])
async def test_the_first_frame_has_the_text_so_far(
    console, client, page_socket, run, played, visited, offline
):
    await played.write("One")
    (other,) = await idle_runs(client, 1)
    ui = await console(*((run, other) if visited else (other, run)))
    assert await first_frame(ui, other.id) == [[], False]
    await played.write(" and more")
    await page_socket.has_received(" and more")
    if offline:
        await page_socket.cut()
    for _ in range(3):
        assert await first_frame(ui, "chat") == [["Go", "One and more"], True]
        assert await first_frame(ui, other.id) == [[], False]


async def test_of_too_many_tabs_those_at_work_and_those_last_shown_are_kept(
    console, client, page_socket, run, played
):
    await played.write("Far down the list")
    runs = await idle_runs(client, MAX_KEPT_VIEWS + 2)
    ids = [each.id for each in runs]
    ui = await console(*runs, run)
    await page_socket.has_received("Far down the list")
    assert page_socket.watched == {"chat", *ids[: MAX_KEPT_VIEWS - 1]}

    await first_frame(ui, ids[-1])
    await ui.button("Inspector").wait_for()
    await first_frame(ui, ids[0])
    await client.workspace("console").tab("tab-1").close()
    await expect(ui.tabs).to_have_count(len(runs))
    await page_socket.cut()
    assert page_socket.watched == {"chat", ids[-1], *ids[: MAX_KEPT_VIEWS - 1]} - {ids[1]}

    assert await first_frame(ui, "chat") == [["Go", "Far down the list"], True]
    await first_frame(ui, ids[-2])
    await expect(ui.transcript).to_have_text("This conversation will load when the connection is back.")


@pytest.mark.settings(max_watches=4)
async def test_kept_views_make_way_when_the_space_has_no_watch_left(
    console, client, page_socket, run, played
):
    ui = await console(*await idle_runs(client, 2))
    await page_socket.has_received('"run/idle-1"')
    await ui.page.get_by_role("list", name="Other runs").get_by_text("chat").click()
    await expect(ui.texts).to_have_text(["Go"])
    await expect(ui.alert).to_have_count(0)
    assert page_socket.watched == {"chat"}
