"""Creating a run."""

import hashlib
from typing import Any

from runwire_actors.records.types import RunHead
from runwire_actors.rules.digests import digest
from runwire_actors.rules.run.lifecycle import configuring
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript import indexing
from runwire_protocol.commands import CreateRun, Request
from runwire_protocol.errors import RunwireError
from runwire_protocol.wire import pack


def create(run: LoadedRun, command: CreateRun) -> None:
    """Create a run. If it exists, the same command again does nothing, and any other is refused."""
    if run.exists:
        check_is_repeat(run, command)
        return
    configuring.check_agents(command.agents)
    configuring.check_metadata(run, command.metadata)
    settings = ("agents", "title", "metadata", "mode", "order", "auto_turns", "mentions", "labels")
    make_head(run, digest(command), **{name: getattr(command, name) for name in settings})


def is_absent(run: LoadedRun, command: object) -> bool:
    """Whether a command would create the run. A deleted run or a fork may still have records under its id."""
    return not run.exists


def check_is_repeat(run: LoadedRun, command: Request[None]) -> None:
    """Refuse to create a run that exists, unless `command` is the one that created it."""
    if run.head.create_digest != digest(command):
        raise RunwireError("id_conflict", f"Run {run.id!r} exists with other arguments. Use client.run(id).")


def make_head(run: LoadedRun, create_digest: bytes = b"", **fields: Any) -> None:
    """Make the run exist. `fields` are further fields of its `RunHead`."""
    install_head(run, new_head(run, create_digest, **fields))
    run.log("run_created", run.author)
    if run.head.title:
        indexing.index_title(run)


def new_head(run: LoadedRun, create_digest: bytes, **fields: Any) -> RunHead:
    """Build the head of a new run, with a new run key."""
    run_key = hashlib.sha256(pack((run.space, run.id, run.mint("k")))).hexdigest()[:32]
    return RunHead(id=run.id, create_digest=create_digest, run_key=run_key, created_at=run.now.wall, **fields)


def install_head(run: LoadedRun, head: RunHead) -> None:
    """Give a run in memory its head, whether new or read from the store."""
    run.head = head
    run.exists = True
    configuring.show_settings(run)
