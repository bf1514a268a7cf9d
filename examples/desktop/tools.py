"""The tools. Each works in the folder of the chat that called it, also for a sub-agent."""

import asyncio
import contextlib
import sys
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from pathlib import Path

import runwire

worker = runwire.Worker()
allowed_folders: list[Path] = []


def folder_of(work: runwire.Turn | runwire.Call) -> Path:
    return runwire.folder_of(work.run_info, within=allowed_folders)


def file_in(folder: Path, path: str) -> Path:
    """`folder_of` checks only the folder. A model's path may still leave it, by `..`, `/` or a link."""
    file = (folder / path).resolve()
    if not (file.is_relative_to(folder) and file.is_file()):
        raise runwire.TurnFailed(f"There is no file {path!r} in this chat's folder.")
    return file


@worker.tool
def read_file(path: str, call: runwire.Call) -> str:
    """Read a file."""
    return file_in(folder_of(call), path).read_text()


@worker.tool(approval=True)
def edit_file(path: str, old: str, new: str, call: runwire.Call) -> str:
    """Replace every `old` in a file with `new`."""
    file = file_in(folder_of(call), path)
    text = file.read_bytes()
    file.write_bytes(text.replace(old.encode(), new.encode()))
    return f"Replaced {text.count(old.encode())} in {path}."


@worker.tool(approval=True)
async def run_tests(call: runwire.Call) -> str:
    """Run the folder's unit tests, which can do all that the user can."""
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-Bm", "unittest", cwd=folder_of(call), stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
    )
    try:
        return (await process.stdout.read()).decode(errors="replace")
    finally:  # a stop or a quit cancels the call
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
