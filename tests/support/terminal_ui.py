"""The terminal UI in Textual's pilot, judged by what it draws."""

import asyncio
from contextlib import asynccontextmanager

from textual.events import Paste

import runwire
from runwire_cli.tui.app import open_app

PATIENCE_S = 30


def bar(frame):
    """The row of tabs, which is a frame's first line."""
    return frame.partition("\n")[0]


class Terminal:
    def __init__(self, app):
        self.app, self.pilot = app, None
        self.frames = []
        """The text of every frame that was drawn."""
        self._drawn = asyncio.Event()
        app.post_display_hook = self._record

    @property
    def text(self):
        """The last frame, a line for each row of the terminal."""
        return self.frames[-1] if self.frames else ""

    async def until(self, predicate):
        """Wait for a frame whose text satisfies `predicate`, and give that text."""
        try:
            async with asyncio.timeout(PATIENCE_S):
                while not predicate(self.text):
                    self._drawn.clear()
                    await self._drawn.wait()
        except TimeoutError:
            raise AssertionError(f"The terminal stayed at:\n{self.text}") from None
        return self.text

    async def shows(self, *texts, without=()):
        """Wait for a frame that has all of `texts` and none of `without`."""
        return await self.until(
            lambda frame: all(text in frame for text in texts) and not any(text in frame for text in without)
        )

    async def keeps(self, text):
        """Wait until the view of some tab, on screen or not, has `text`."""
        async with asyncio.timeout(PATIENCE_S):
            while not any(text in repr(view.state) for view in self.app._kept._views.values()):
                await self.pilot.pause()

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def send(self, text):
        self.app.post_message(Paste(text))
        await self.until(lambda _: text in self.app.focused.text)
        await self.press("enter")

    def _record(self):
        if self.app.screen_stack:
            strips = self.app.screen._compositor.render_strips()
            self.frames.append("\n".join(strip.text.rstrip() for strip in strips))
            self._drawn.set()


@asynccontextmanager
async def terminal_ui(url, run=None, *, workspace="console", size=(80, 24), **options):
    """`async with terminal_ui(broker.url, "chat") as terminal`, on its own connection with `options`."""
    async with runwire.connect(url, **options) as client, open_app(client, workspace, run) as app:
        terminal = Terminal(app)
        async with app.run_test(size=size) as terminal.pilot:
            yield terminal
