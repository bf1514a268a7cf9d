"""The desktop assistant as a real process, typed at as a user would."""

import asyncio
import os
import re
import shutil
import signal
import sys
from asyncio.subprocess import PIPE, STDOUT
from contextlib import AsyncExitStack

import pytest

import runwire
from runwire_cli.harness.processes import RUNWIRE, running
from tests.support.processes import ROOT

PROGRAMS = {"python": [sys.executable], "runwire": RUNWIRE}
APPROVAL = "Allow …? /yes /always /no"


class Terminal:
    def __init__(self, process, data):
        self.process, self.data = process, data
        self.unclaimed = []

    async def prints(self, *lines):
        """Wait for these lines, in any order, since the last that was typed. `…` stands for any text."""
        for line in lines:
            pattern = re.compile(".*".join(map(re.escape, line.split("…"))))
            while not (found := next(filter(pattern.fullmatch, self.unclaimed), None)):
                more = await self.process.stdout.readline()
                assert more, (line, self.unclaimed)
                print(more.decode(), end="")
                self.unclaimed.append(more.decode().rstrip())
            self.unclaimed.remove(found)

    async def type(self, line, *, patiently=True):
        """A patient user lets every run finish, or come to its question."""
        if patiently:
            async with runwire.connect(data=self.data) as client, client.watch_runs() as feed:
                await feed.until(lambda state: all(run.activity != "working" for run in state.runs))
        self.unclaimed.clear()
        self.process.stdin.write(f"{line}\n".encode())
        if line == "/quit":
            await self.ends()

    async def ends(self):
        rest = (await self.process.stdout.read()).decode()
        assert await self.process.wait() == 0, rest
        assert "Traceback" not in rest


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(ROOT / "examples/desktop", tmp_path / "desktop")


@pytest.fixture
async def start(copy):
    async def start(command):
        program, *arguments = command.split()
        pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": STDOUT, "limit": 2**20}
        process = running(*PROGRAMS[program], *arguments, cwd=copy, **pipes)
        return Terminal(await stack.enter_async_context(process), copy / "desktop-data")

    async with AsyncExitStack() as stack:
        yield start


@pytest.fixture
async def app(start, copy):
    (copy / "blog").mkdir()
    (copy / "blog/cart.py").write_text("a post about \x1b[2Jcarts")
    app = await start("python . shop blog")
    await app.prints("[idle]")
    return app


async def test_the_how_to_prints_what_it_says(start, copy):
    page = (ROOT / "docs/how-to/desktop.md").read_text()
    app = latest = None
    for line in "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL)).splitlines():
        if line.startswith("$ "):
            latest = await start(line[2:])
            app = latest if line.startswith("$ python") else app
        elif line.startswith("> "):
            await (latest := app).type(line[2:])
        else:
            await latest.prints(line)
    assert app.process.returncode == 0
    assert not [file for file in (copy / "shop").glob("*.py") if "cost" in file.read_text()]


@pytest.mark.parametrize("quit", ["the end of input", "Ctrl-C"])
async def test_quits_cost_no_attempt_and_a_remembered_approval_outlasts_them(app, start, copy, quit):
    await app.type("rename cost to price in cart.py")
    for _ in range(4):  # more than max_attempts
        await app.prints(APPROVAL)
        app.process.send_signal(signal.SIGINT) if quit == "Ctrl-C" else app.process.stdin.close()
        await app.ends()
        app = await start("python . shop")
    await app.prints(APPROVAL)
    assert "cost" in (copy / "shop/cart.py").read_text()
    await app.type("/always")
    await app.prints("lead: Replaced 1 in cart.py.")
    await app.type("/quit")
    app = await start("python . shop")
    await app.prints("[idle]")
    await app.type("rename cost to price")
    await app.prints("  cart: Replaced 0 in cart.py.", "  stock: Replaced 1 in stock.py.")


async def test_a_mistyped_name_stops_nothing_and_a_denied_edit_is_not_made(app, copy):
    await app.type("rename cost to price")
    await app.prints(APPROVAL)
    await app.type("@kart hello")
    await app.prints("… Its live children: cart, invoice, prices, stock, tests. …")
    for answer in ["/no", "/yes", "/yes", "/yes"]:
        await app.type(answer)
        await app.prints(APPROVAL)
    await app.type("/yes")
    await app.prints("[idle]")
    assert sum("cost" in file.read_text() for file in (copy / "shop").glob("*.py")) == 1


async def test_each_chat_reads_its_own_folder_and_control_characters_are_shown_as_text(app):
    await app.type("read cart.py")
    await app.prints("lead: import prices")
    await app.type("/open blog")
    await app.type("read cart.py")
    await app.prints(r"lead: a post about \x1b[2Jcarts")


async def test_no_path_leaves_the_chats_folder(app, copy):
    outside = copy / "blog/cart.py"
    (copy / "shop/link").symlink_to(outside)
    for path in ["../blog/cart.py", outside, "link"]:
        await app.type(f"read {path}")
        await app.prints("lead: …")
        await app.type(f"rename post to note in {path}")
        await app.prints(APPROVAL)
        await app.type("/yes")
        await app.prints("[idle]")
    async with runwire.connect(data=app.data) as client:
        [chat] = await client.list_runs()
        results = [message.text for message in await client.run(chat.id).history() if message.role == "tool"]
    assert [text.startswith("There is no file") for text in results] == [True] * 6
    assert "post" in outside.read_text()


async def test_a_chat_that_names_another_folder_is_refused(app, copy):
    async with runwire.connect(data=app.data) as client:
        run = await client.create_run(agents=["lead"], metadata={"folder": str(copy)})
        with pytest.raises(runwire.TurnEnded, match="not allowed"):
            await (await run.send("read model.py")).result()


async def test_a_large_edit_is_shown_whole_before_it_is_approved(app):
    await app.type(f"rename cost to {'x' * 100_000}END in cart.py")
    await app.prints('Allow edit_file …xEND"}? /yes /always /no')


async def test_a_stop_ends_tests_that_run_in_the_background(app, copy):
    os.mkfifo(pipe := copy / "shop/pipe")
    (copy / "shop/tests.py").write_text(
        "import signal\npipe = open('pipe', 'w')\nsignal.alarm(100)\nsignal.pause()"
    )
    await app.type("test")
    await app.prints(APPROVAL)
    await app.type("/yes")
    with await asyncio.to_thread(pipe.open) as running:
        await app.prints("[working in the background]")
        await app.type("/stop", patiently=False)
        await app.prints("[idle]")
        assert await asyncio.to_thread(running.read) == ""


async def test_a_second_launch_says_that_the_data_is_in_use(app, start):
    second = await start("python . shop")
    await second.prints("…tcp://127.0.0.1:…")
    assert await second.process.wait() == 1


async def test_always_prompts_for_nothing_that_it_answers_and_only_what_is_allowed_is_forgotten(app):
    await app.type("rename cost to price")
    await app.prints(APPROVAL)
    await app.type("/always")
    await app.prints("[idle]")
    assert not [line for line in app.unclaimed if line.startswith("Allow")]
    await app.type("/forget nonsense")
    await app.prints("nonsense is not always allowed here.")


async def test_a_message_that_a_stop_leaves_in_a_sub_agent_is_told_of_and_can_be_released(app):
    await app.type("rename cost to price")
    await app.prints(APPROVAL)
    await app.type("@cart what are you doing?")
    await app.prints("you: @cart …")
    await app.type("/stop")
    await app.prints("@cart holds a message until you write to it again.")
    await app.type("@cart what are you doing now?")
    await app.prints("cart: …")
