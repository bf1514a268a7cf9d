"""A coding assistant in one process: its broker, its worker and its screen. It needs no model.

python examples/desktop FOLDER...
"""

import argparse
import asyncio
import contextlib
import hashlib
import threading
from pathlib import Path

import agents
import tools
from screen import Screen, show

import runwire
from runwire_broker import Broker

HELP = "Commands: /yes /always /no /forget TOOL /stop /open FOLDER /quit. @NAME writes to a sub-agent."


async def main(folders: list[Path], data: Path):
    tools.allowed_folders[:] = folders
    async with Broker(data=data) as broker, runwire.connect(broker.url) as client:
        serving = asyncio.create_task(agents.worker.serve(broker.url))
        try:
            show(HELP)
            lines, folder = typed_lines(), folders[0]
            while folder:
                folder = await chat(client, folder, folders, lines)
        finally:  # the worker leaves before the broker does, and so hands its turns back
            serving.cancel()
            await asyncio.wait([serving])


async def chat(
    client: runwire.Client, folder: Path, folders: list[Path], lines: asyncio.Queue
) -> Path | None:
    """Show a folder's chat until the user quits or opens another, which is returned. Its work goes on."""
    id = hashlib.sha256(bytes(folder)).hexdigest()[:8]  # so the next launch finds the same run
    metadata = {"folder": str(folder)}
    run = await client.create_run(id, agents=["lead"], title=folder.name, mentions=True, metadata=metadata)
    show(f"== {folder.name} ==")
    async with Screen(client, run).open() as screen:
        while (line := await lines.get()) != "/quit":
            command, _, name = line.partition(" ")
            if command == "/open" and (named := [each for each in folders if each.name == name]):
                return named[0]
            try:
                await obey(line, run, screen, folders)
            except runwire.RunwireError as error:
                show(error.message)
    return None


async def obey(line: str, run: runwire.Run, screen: Screen, folders: list[Path]):
    match line.split():
        case ["/yes" | "/no" as word] if screen.question:
            await run.answer(screen.question.id, word == "/yes")
        case ["/always"] if screen.question:
            async with screen.drawing:  # or it would prompt for what is about to be approved
                screen.answered |= await allow_always(run, screen.question)
        case ["/forget", tool] if tool not in (await run.state()).allowed_tools:
            show(f"{tool} is not always allowed here.")
        case ["/forget", tool]:
            await run.forget_approval(tool)
            show(f"{tool} will ask again.")
        case ["/stop"]:
            await run.stop()
        case ["/open", *_]:
            show("The folders: " + ", ".join(folder.name for folder in folders))
        case [word, *_] if word.startswith("/"):
            show(HELP)
        case [_, *_]:
            await run.send(line)  # with no mode, so that a message to a sub-agent waits for its task


async def allow_always(run: runwire.Run, question: runwire.Question) -> set[str]:
    """`remember` covers the tool's later calls, so also approve those that wait. Returns their ids."""
    await run.answer(question.id, True, remember=True)
    ids = {other.id for other in (await run.state()).questions if other.call.name == question.call.name}
    for id in ids:
        await run.answer(id, True)
    return ids


def typed_lines() -> asyncio.Queue:
    """Read on a thread: the broker and the worker share the event loop, so nothing may block it."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue()

    def read():
        with open(0, "rb", buffering=0, closefd=False) as keyboard, contextlib.suppress(RuntimeError):
            for line in keyboard:
                loop.call_soon_threadsafe(lines.put_nowait, line.decode(errors="replace").strip())
            loop.call_soon_threadsafe(lines.put_nowait, "/quit")

    threading.Thread(target=read, daemon=True).start()
    return lines


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="the folders that it may work in")
    parser.add_argument("--data", type=Path, default="desktop-data", help="where the chats are kept")
    arguments = parser.parse_args()
    try:
        asyncio.run(main([folder.resolve() for folder in arguments.folders], arguments.data))
    except runwire.RunwireError as error:
        raise SystemExit(error.message) from None
    except KeyboardInterrupt:
        pass
