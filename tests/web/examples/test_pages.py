"""The two example pages, built on the packed npm package and used behind tokens."""

import asyncio
import json
import re
import runpy
import shutil
import subprocess

import pytest
from playwright.async_api import expect

import runwire
from runwire_broker.testing import serving
from tests.support.gateway import local_token
from tests.support.processes import ROOT, BrokerProcess
from tests.support.puppet import idle
from tests.support.stage import until
from tests.web.client.npm import PACKAGE, guide_examples, run, vite
from tests.web.examples.chat_page import ChatPage

pytestmark = [pytest.mark.needs("node", "chromium"), pytest.mark.timeout(240)]

BUILT = shutil.ignore_patterns("dist", "node_modules")
ANY_RESULT = re.compile(r"\w")
HANG_THE_TOOL = """() => {
  Intl.DateTimeFormat.prototype.resolvedOptions = () => ({ timeZone: new Promise(() => started()) });
}"""
HANG_THE_SECOND_CLAIM = """() => {
  const real = fetch;
  let claims = 0;
  const hangs = (url) => `${url}`.endsWith("/claim") && claims++;
  window.fetch = (url, init) => (hangs(url) ? new Promise(() => {}) : real(url, init));
}"""
MISUSE = """
import { connect, type RunState, type View } from "runwire";
import { useView } from "runwire/react";
const view: View<RunState> = connect().run("a").watch();
// @ts-expect-error: there is no such mode
connect().run("a").send("a", { mode: "loud" });
// @ts-expect-error: state is read-only
view.state?.messages.pop();
// @ts-expect-error: a tab may have no run
useView(() => connect().workspace("a").tab("a").watch(), []).state!.messages[0].words;
// @ts-expect-error: a tool needs `execute`
view.setTools({ locate: { description: "" } });
"""
NOTES_PAGE = """
<div id="root"></div>
<script type="module">
  import { createElement as h, StrictMode } from "react";
  import { createRoot } from "react-dom/client";
  import { connect } from "runwire";
  import { Notes } from "/src/guide1.tsx";

  const [client, root] = [connect(), createRoot(document.getElementById("root"))];
  const notes = (folder) => h(Notes, { client, id: "notes", folder });
  window.draw = (folder) => root.render(h(StrictMode, null, notes(folder), notes(folder)));
  window.send = (text) => client.run("notes").send(text).then(() => {});
  draw("home");
</script>
"""


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """The file that `npm pack` makes of the package."""
    source = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / PACKAGE, source / PACKAGE, ignore=BUILT)
    shutil.copy(ROOT / "tsconfig.json", source)
    (source / "node_modules").symlink_to(ROOT / "node_modules")
    subprocess.run(
        ["npm", "pack", "--silent", "--pack-destination", source], cwd=source / PACKAGE, check=True
    )
    return next(source.glob("runwire-*.tgz"))


@pytest.fixture(scope="module")
def react_project(tmp_path_factory, packed):
    """examples/react, with the guide's code beside its own, installed and built as a user does it."""
    project = shutil.copytree(
        ROOT / "examples/react", tmp_path_factory.mktemp("react") / "page", ignore=BUILT
    )
    (project / "src/misuse.ts").write_text(MISUSE)
    for number, code in enumerate(guide_examples("tsx")):
        (project / f"src/guide{number}.tsx").write_text(code)
    (project / "notes.html").write_text(NOTES_PAGE)
    subprocess.run(["npm", "install", "--prefer-offline", packed], cwd=project, check=True)
    subprocess.run(["npm", "run", "build"], cwd=project, check=True)
    return project


@pytest.fixture(scope="module")
def use_chat_project(tmp_path_factory, packed):
    """examples/use-chat, built on the repository's own npm packages, which are the versions that it names."""
    folder = tmp_path_factory.mktemp("use-chat")
    project = shutil.copytree(ROOT / "examples/use-chat", folder / "page", ignore=BUILT)
    (folder / "node_modules").symlink_to(ROOT / "node_modules")
    subprocess.run(["tar", "xf", packed], cwd=folder, check=True)
    shutil.copytree(folder / "package", project / "node_modules/runwire")
    (project / "node_modules/vite").symlink_to(ROOT / "node_modules/vite")
    subprocess.run(["npm", "run", "build"], cwd=project, check=True)
    return project


@pytest.mark.parametrize("name", ["react", "use-chat"])
def test_an_example_names_the_versions_that_are_tested(name):
    tested = json.loads((ROOT / "package.json").read_text())["devDependencies"]
    example = json.loads((ROOT / "examples" / name / "package.json").read_text())
    assert (example["dependencies"] | example["devDependencies"]).items() <= tested.items()


class Agents:
    """The examples' worker, and on it the agent `player`, which has a few more lines than their `helper`."""

    def __init__(self):
        example = runpy.run_path(str(ROOT / "examples/chat_agent.py"))
        self.worker, self.released = example["worker"], asyncio.Queue()

        @self.worker.agent
        async def player(turn):
            match turn.text:
                case "hold":
                    yield "Before. "
                    await self.released.get()
                    yield "After."
                case "long":
                    yield "Half"
                    await turn.cut_short()
                case "large":
                    await turn.call_tools([runwire.ToolCall("deploy", {"version": "1" * 70_000 + "end"})])
                case "hi":
                    yield "Hello."
                case _:
                    async for text in example["helper"](turn):
                        yield text


@pytest.fixture
async def killable(tmp_path):
    async with BrokerProcess(tmp_path / "data", max_message_bytes=100_000) as broker:
        yield broker


async def check_conversation(first, second, broker, agents, run, closed_questions=()):
    """Take two signed-in windows on one empty chat through all that both examples promise."""
    rows, started = [], asyncio.Queue()

    async def both_show(*new, status="Ready", keep=True):
        for ui in (first, second):
            await ui.shows([*rows, *new], status)
            await expect(ui.card).to_have_count(1 if status == "Waiting for you" else 0)
            await expect(ui.alert).to_be_empty()
        if keep and status == "Ready":
            rows.extend(new)

    async def start_tool():
        await first.send("time")
        await started.get()
        await both_show("time", "get_time_zone {}", status="Working…")

    for ui in (first, second):
        await ui.page.expose_function("started", lambda: started.put_nowait(None))
    await first.send("fail")
    await both_show("fail", "Failed: The model is out of credit.")
    await first.send("long")
    await both_show("long", "Half", "Cut short by the model's token limit.")
    await first.send("time")
    await both_show("time", "get_time_zone {}", "Europe/Oslo", "Your time zone is Europe/Oslo.")

    for ui in (first, second):
        await ui.page.evaluate(HANG_THE_TOOL)
    await start_tool()
    await second.button("Stop").click()
    await both_show("time", "get_time_zone {}", ANY_RESULT, "Stopped.")
    await start_tool()
    for ui in (first, second):
        await ui.page.reload()
    await both_show("time", "get_time_zone {}", re.compile("was closed"), "I could not find out.")

    await first.send("hold")
    await both_show("hold", "Before.", status="Working…")
    await first.page.reload()
    await both_show("hold", "Before.", status="Working…")
    await second.button("Stop").click()
    await both_show("hold", "Before.", "Stopped.")

    await first.send("ask")
    await second.button("Coffee").dispatch_event("click", {"detail": 2})  # the end of a double click
    await second.button("Tea").click()
    await first.card.get_by_label("Answer").fill("Ann")
    await first.button("Answer").click()
    await both_show("ask", *closed_questions, "Tea for Ann.")

    call = 'deploy {"version":"1.2"}'
    for close, after in [
        (lambda: second.button("Allow").click(), ["Deployed 1.2.", "It is live."]),
        (lambda: first.button("Deny").click(), [ANY_RESULT, "I did not deploy it."]),
        (lambda: first.button("Stop").click(), [ANY_RESULT, "Stopped."]),
        (lambda: second.send("hi"), [ANY_RESULT, "hi", "Hello."]),
    ]:
        await first.send("deploy 1.2")
        await both_show("deploy 1.2", call, status="Waiting for you")
        await expect(first.card).to_contain_text('"version": "1.2"')
        await close()
        await both_show("deploy 1.2", call, *after)

    too_long = "x" * 100_001
    loads = asyncio.Queue()
    await first.page.route("**/ai-sdk/*/*/messages*", loads.put, times=1)
    await first.page.reload()
    await first.send(too_long)  # on `useChat`, this is before the transcript has loaded
    await expect(first.alert).to_contain_text("Not sent. ")
    await expect(first.box).to_have_value(too_long)
    if "use-chat" in run.id:
        await (await loads.get()).continue_()
    await first.shows(rows, "Ready")

    await first.send("hold")
    await both_show("hold", "Before.", status="Working…")
    await broker.kill()
    await first.shows([*rows, "hold", "Before."], "Connecting…")
    agents.released.put_nowait(None)
    await broker.start()
    await both_show("hold", "Before. After.")
    await second.page.reload()
    await both_show()

    await first.send("large")
    await expect(first.card).to_contain_text("1" * 70_000 + "end")
    await first.button("Allow").click()
    assert (await until(run, idle)).messages[-1].text.startswith("Deployed 111")

    await run.delete()
    await expect(first.alert).to_contain_text("was deleted")
    await expect(first.rows).to_have_count(0)
    await first.button("Start again").click()
    await first.shows([], "Ready")


async def windows(new_page, url):
    """Two devices that have signed in at `url`."""
    opened = [ChatPage(await new_page(timezone_id="Europe/Oslo")) for _ in range(2)]
    for ui in opened:
        await ui.page.goto(url)
        await ui.sign_in(local_token())
        await ui.shows([], "Ready")
    return opened


async def test_the_react_example_is_a_whole_chat(react_project, killable, new_page, worker):
    agents, ui = Agents(), ChatPage(await new_page())
    async with (
        vite(react_project, "preview", killable.http_url) as url,
        runwire.connect(killable.url) as client,
    ):
        await ui.page.goto(url)
        await ui.sign_in("wrong")
        await ui.sign_in(local_token())
        await expect(ui.alert).to_have_text("No agent is on offer. Start a worker.")
        async with serving(agents.worker, killable.url):
            await ui.button("Try again").click()
            await ui.send("fail")
            await ui.shows(failed := ["fail", "Failed: The model is out of credit."], "Ready")

            worker.agent(name="ahead")(lambda turn: "Now I am the first on offer.")
            async with serving(worker, killable.url):
                await ui.page.reload()
                await ui.shows(failed, "Ready")
                await ui.button("New chat").click()
                await expect(ui.page.get_by_role("heading")).to_have_text("ahead")
                await ui.shows([], "Ready")
                await ui.page.go_back()
                await ui.shows(failed, "Ready")
            await ui.page.close()

            first, second = await windows(new_page, f"{url}?agent=player")
            closed = ['Tea or coffee? "Tea"', 'What name goes on the cup? "Ann"']
            await check_conversation(first, second, killable, agents, client.run("react-chat-player"), closed)


async def test_the_use_chat_example_is_a_whole_chat(use_chat_project, killable, new_page):
    agents = Agents()
    async with (
        vite(use_chat_project, "preview", killable.http_url) as url,
        runwire.connect(killable.url) as client,
        serving(agents.worker, killable.url),
    ):
        first, second = await windows(new_page, f"{url}?agent=player")
        await check_conversation(first, second, killable, agents, client.run("use-chat-player"))


async def test_the_guides_tool_runs_once_in_many_components_and_never_again_after_a_reload(
    react_project, http, client, worker, serve, page
):
    @worker.agent(client_tools=True)
    async def helper(turn):
        [result] = await turn.call_tools([runwire.ToolCall("read_note", {"name": turn.text})])
        yield result.output

    await serve(worker)
    notes = await client.create_run(id="notes", agents=["helper"])
    await (await notes.send("todo", tools=[])).result()
    requests, left = asyncio.Queue(), "The page was closed before it gave a result. The tool may have run."
    await page.context.route("**/notes/{home,work}/*", requests.put)

    async def start(page, name):
        await page.evaluate("name => send(name)", name)
        return await requests.get()

    async def says(page, text):
        await until(notes, idle)
        await expect(page.locator("p")).to_have_text([text, text])

    async with vite(react_project, "dev", http) as url:  # StrictMode mounts twice only here
        other = await page.context.new_page()
        for each in (page, other):
            await each.goto(f"{url}notes.html")
            await expect(each.locator("p").first).to_contain_text("read_note")
            await each.evaluate("draw('work')")
        request = await start(page, "todo")
        assert request.request.url.endswith("/notes/work/todo")
        await request.fulfill(body="Buy milk")
        await says(other, "Buy milk")

        holder = (await start(page, "closed")).request.frame.page
        [page] = {page, other} - {holder}
        await holder.close()
        await says(page, left)

        await (await start(page, "missing")).fulfill(status=404)
        await says(page, "There is no such note.")
        await start(page, "reloaded")
        await page.reload()
        await says(page, left)

        await page.evaluate(HANG_THE_SECOND_CLAIM)
        await start(page, "last request lost")
        await page.evaluate("() => { window.fetch = () => new Promise(() => {}) }")
        await page.reload()
        await says(page, left)
        assert requests.empty()
        await page.close()


async def test_the_guides_script_runs_in_node_on_the_packed_package(react_project, http, puppet):
    (react_project / "guide.js").write_text(guide_examples("js")[0].replace("http://127.0.0.1:7480", http))
    (react_project / "node_modules/ws").symlink_to(ROOT / "node_modules/ws")
    printed = asyncio.create_task(run(react_project, "node", "guide.js"))
    await (await puppet.turn()).finish("Hi there")
    assert await printed == "Hi there"
