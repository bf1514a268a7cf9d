"""What a front end's POST does to a run: send, send again, or answer."""

import base64
import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

from msgspec import Struct
from msgspec.structs import replace

from runwire import File, Run, RunState, RunwireError
from runwire_broker.gateway.auth.file_links import Link
from runwire_broker.gateway.front_ends.transcript import (
    VERSION,
    backwards,
    brief_state,
    find_prompt,
    is_prompt,
    state_of,
    their_id,
)
from runwire_broker.gateway.http.parsing import convert
from runwire_broker.gateway.request_context import Visit
from runwire_protocol.commands import MAX_EARLIER, MAX_FILES, Earlier
from runwire_protocol.wire import pack


class Prompt(NamedTuple):
    id: str
    text: str
    files: tuple[File, ...]


class Reply(NamedTuple):
    """What a person answered to one question."""

    value: Any
    note: str | None = None
    arguments: Any = None


async def open_run(visit: Visit, id: str, *, create: bool) -> tuple[Run, RunState]:
    """The run of a chat, which the caller may change and which has the route's agent."""
    agent, run = visit.path["agent"], visit.client.run(id)
    visit.check_agents([agent])
    state = await state_of(run) if create else await brief_state(run)
    if not state:
        await visit.client.create_run(id, agents=[agent])
        state = await brief_state(run)
    visit.check_agents(state.agents)
    if agent not in state.agents:
        agents = ", ".join(state.agents)
        raise RunwireError("not_found", f"Run {id!r} has no agent {agent!r}. Its agents: {agents}.")
    return run, state


async def submit(
    visit: Visit,
    id: str,
    messages: Sequence[Any],
    read: Callable[[Any], Prompt],
    metadata: Any,
    *,
    again: bool,
    request_id: str,
) -> tuple[Run, str]:
    """Send the last of a request's messages, which is a user's, and give our id for it.

    It replaces its earlier version if the client asks for it `again`, or if anything in it has changed.
    """
    prompts = [read(messages[-1])]
    run, state = await open_run(visit, id, create=True)
    prompts[:0] = map(read, await _never_sent(run, state, messages))
    *before, prompt = await _with_linked_files(visit, prompts)
    earlier = tuple(Earlier(*each) for each in before)

    async def send(id: str, replaces: str | None = None) -> tuple[Run, str]:
        options = {"id": id, "replaces": replaces, "files": prompt.files, "metadata": metadata}
        sent = await visit.send(
            run, visit.message(prompt.text, to=visit.path["agent"], earlier=earlier, **options)
        )
        return run, sent.id

    if not again:
        try:
            return await send(prompt.id)
        except RunwireError as error:
            if error.code != "id_conflict":
                raise
    # Only the same request by the same person is a repeat, whatever ids a client uses again.
    request = hashlib.sha256(pack((request_id, visit.identity.author, prompt)))
    version = prompt.id + VERSION + request.hexdigest()[:16]
    replaced = await find_prompt(run, state, prompt.id)
    return (run, version) if replaced == version else await send(version, replaces=replaced)


async def _with_linked_files(visit: Visit, prompts: list[Prompt]) -> list[Prompt]:
    """A link of ours that is posted back means the stored file, also once it has expired."""
    if len(prompts) > MAX_EARLIER + 1 or any(len(prompt.files) > MAX_FILES for prompt in prompts):
        return prompts  # the send will be refused, and reading so many URLs would take seconds
    urls = [file.url for prompt in prompts for file in prompt.files if file.url]
    links = {url: link for url in urls if (link := Link.find(url))}
    if not links:
        return prompts
    size = sum(links[url].size for url in urls if url in links)
    visit.backend.limits.check_size("What the links name", size)
    await visit.intake.reserve(size)
    stored: dict[str | None, bytes] = {}
    for url, link in links.items():
        await link.check(visit.client)
        stored[url] = await link.read(visit.client)

    def resolved(file: File) -> File:
        return replace(file, data=stored[file.url], url=None) if file.url in stored else file

    return [prompt._replace(files=tuple(map(resolved, prompt.files))) for prompt in prompts]


class _Heading(Struct, frozen=True):
    role: str
    id: str = ""


async def _never_sent(run: Run, state: RunState, messages: Sequence[Any]) -> list[Any]:
    """The user's messages before the last that a failed send left: those since a known one or an answer."""
    trailing: list[tuple[str, Any]] = []
    for message in reversed(messages):
        heading: _Heading = convert(message, _Heading)
        if heading.role in ("assistant", "tool"):
            break
        if heading.role == "user":
            trailing.append((heading.id, message))
    if len(trailing) == 1:
        return []
    ids = {id for id, _ in trailing}
    placed = (
        their_id(each.id)
        async for each in backwards(run, state)
        if is_prompt(each) and their_id(each.id) in ids
    )
    known = {await anext(placed, None), *(their_id(entry.id) for entry in state.pending)}
    return [message for _, message in takewhile(lambda each: each[0] not in known, trailing)][:0:-1]


async def answer(visit: Visit, run: Run, replies: Mapping[str, Reply]) -> None:
    """Answer each question as the caller. One that another device has settled is passed over."""
    for id, reply in replies.items():
        try:
            await run.answer(id, **reply._asdict(), author=visit.identity.author)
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
