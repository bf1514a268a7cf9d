"""What a front end's POST does to a run: send, send again, or answer."""

import base64
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

from runwire import File, Run, RunState, RunwireError
from runwire.connection import COMMAND_ID
from runwire_broker.gateway.front_ends.transcript import VERSION, find_prompt, state_of
from runwire_broker.gateway.visits import Visit


class Prompt(NamedTuple):
    id: str
    text: str
    files: list[File]
    metadata: Any


async def open_run(visit: Visit, id: str, *, create: bool) -> tuple[Run, RunState]:
    """The run of a chat, which the caller may change and which has the route's agent."""
    COMMAND_ID.set(None)  # one request is several commands here, and each is safe to repeat by itself
    agent, run = visit.path["agent"], visit.client.run(id)
    visit.check_agents([agent])
    state = await state_of(run) if create else await run.state()
    if not state:
        await visit.client.create_run(id, agents=[agent])
        state = await run.state()
    visit.check_agents(state.agents)
    if agent not in state.agents:
        agents = ", ".join(state.agents)
        raise RunwireError("not_found", f"Run {id!r} has no agent {agent!r}. Its agents: {agents}.")
    return run, state


async def submit(visit: Visit, id: str, prompt: Prompt, *, again: bool, request_id: str) -> tuple[Run, str]:
    """Send a message, and give our id for it.

    It replaces its earlier version if the client asks for it `again`, or if anything in it has changed.
    """
    run, state = await open_run(visit, id, create=True)

    async def send(id: str, replaces: str | None = None) -> tuple[Run, str]:
        options = {"id": id, "replaces": replaces, "files": prompt.files, "metadata": prompt.metadata}
        return run, (await visit.send(run, prompt.text, to=visit.path["agent"], **options)).id

    if not again:
        try:
            return await send(prompt.id)
        except RunwireError as error:
            if error.code != "id_conflict":
                raise
    version = prompt.id + VERSION + hashlib.sha256(request_id.encode()).hexdigest()[:16]
    earlier = await find_prompt(run, state, prompt.id)
    return (run, version) if earlier == version else await send(version, replaces=earlier)


async def answer(run: Run, state: RunState, answers: Mapping[str, tuple[Any, str | None]]) -> None:
    """Give each question its value and note. One that another device has settled is passed over."""
    for question in state.questions:
        if question.id in answers:
            value, note = answers[question.id]
            try:
                await run.answer(question.id, value, note=note)
            except RunwireError as error:
                if error.code not in ("already_answered", "not_found"):
                    raise


def file_at(url: str, media_type: str, name: str | None) -> File:
    if not url.startswith("data:"):
        return File(media_type, url=url, name=name)
    header, _, data = url.partition(",")
    if header.endswith(";base64"):
        return File(media_type, decoded(data), name=name)
    return File(media_type, unquote_to_bytes(data.encode(errors="replace")), name=name)


def decoded(data: str) -> bytes:
    with suppress(ValueError):
        return base64.b64decode(data, validate=True)
    raise RunwireError("invalid", "A file's data is not valid base64.")
