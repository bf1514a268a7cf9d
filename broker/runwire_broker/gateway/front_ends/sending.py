"""What a front end's POST does to a run: send a message, edit or regenerate one, or answer questions."""

import base64
import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

from msgspec import Struct
from msgspec.structs import replace

from runwire import Data, File, Message, Run, RunwireError, ToolSpec
from runwire_broker.gateway.auth.access import RESERVED_PREFIX
from runwire_broker.gateway.auth.file_links import FileLink
from runwire_broker.gateway.auth.identity import Action
from runwire_broker.gateway.auth.screening import FirstSend
from runwire_broker.gateway.front_ends.importing import import_chat
from runwire_broker.gateway.front_ends.loading import MessageLoader
from runwire_broker.gateway.front_ends.opening import open_to_send
from runwire_broker.gateway.front_ends.transcript import (
    backwards,
    brief_state_or_none,
    find_prompt,
    is_prompt,
)
from runwire_broker.gateway.http.parsing import convert
from runwire_broker.gateway.request_context import RequestContext
from runwire_protocol.commands import MAX_EARLIER, MAX_FILES, Answer, Earlier, SendMessage
from runwire_protocol.content.surrogates import mend
from runwire_protocol.ids import new_id
from runwire_protocol.messages.front_end_ids import VERSION_MARK, front_end_id
from runwire_protocol.wire import encode


class PostedMessage(NamedTuple):
    """A user's message in a front end's request, in the form that both protocols are read into."""

    id: str
    text: str
    files: tuple[File, ...]
    data: tuple[Data, ...] = ()
    annotations: dict[str, Any] = {}


class PostedAnswer(NamedTuple):
    """A person's answer to one question, as the arguments of `Run.answer`."""

    value: Any
    note: str | None = None
    arguments: Any = None


async def submit(
    context: RequestContext,
    id: str,
    messages: Sequence[Any],
    read: Callable[[Any], PostedMessage],
    metadata: Any,
    *,
    again: bool,
    request_id: str,
    tools: Sequence[ToolSpec] = (),
    history: Callable[[], Sequence[Message]] | None = None,
) -> tuple[MessageLoader, str]:
    """Send the last of `messages`, a user's, to the run `id`. Return a loader and the message's runwire id.

    `read` parses one of `messages`. If the transcript already has the message, it is replaced when anything
    in it has changed, or when the client asks for a new answer with `again`. `request_id` tells a retry of
    such a request from a new one. `tools` are those that the page runs. If the run has no messages yet, what
    `history` returns is imported first.
    """
    prompts = [read(messages[-1])]
    run = context.client.run(id)
    loader = MessageLoader(context, run, patient=True)
    first = await open_to_send(context, id)
    prompts[:0] = map(read, await _never_sent(loader, messages))
    *before, prompt = await _with_linked_files(context, prompts)
    if history and await import_chat(context, loader, history):
        first = None
    earlier = tuple(Earlier(*each) for each in before)
    options = {"to": context.path["agent"], "metadata": metadata, "earlier": earlier, "tools": tuple(tools)}
    message = context.new_message(id, **prompt._asdict(), **options)
    if not again:
        try:
            return loader, (await context.screening(idempotent=False).submit(message, first=first)).id
        except RunwireError as error:
            if error.code != "id_conflict":
                raise
    return loader, await _send_version(context, loader, message, request_id, first)


async def _send_version(
    context: RequestContext,
    loader: MessageLoader,
    message: SendMessage,
    request_id: str,
    first: FirstSend | None,
) -> str:
    """Send a message in place of the one that has its id, and return the id that it gets.

    A retry gets the same new id, and so changes nothing. A client may reuse a request's id, so the author and
    the message are hashed too. That is done after `before_send`, or the id would betray what it has removed.
    """
    state = await brief_state_or_none(loader.run, loader.sizes)
    replaced = await find_prompt(loader.run, state, message.id) if state else None
    version = ""

    def named(send: SendMessage) -> SendMessage:
        nonlocal version
        content = message.id, send.text, send.files, *filter(None, (send.data, send.annotations))
        request = hashlib.sha256(encode((request_id, send.author, content)))
        version = message.id + VERSION_MARK + request.hexdigest()[:16]
        return replace(send, id=version)

    edit = replace(message, id=new_id(), replaces=replaced)
    try:
        await context.screening(idempotent=False).submit(edit, first=first, finish=named)
    except RunwireError:
        if version != replaced:  # else it is a retry, which differs from its first copy in what it replaces
            raise
    return version


async def _with_linked_files(context: RequestContext, prompts: list[PostedMessage]) -> list[PostedMessage]:
    """Replace each of the gateway's own links among the messages' files with the stored file's data.

    A link's signature is checked, but an expired link is still accepted.
    """
    if len(prompts) > MAX_EARLIER + 1 or any(len(prompt.files) > MAX_FILES for prompt in prompts):
        return prompts  # the send will be refused, and reading so many URLs would take seconds
    urls = [file.url for prompt in prompts for file in prompt.files if file.url]
    links = {url: link for url in urls if (link := FileLink.find(url))}
    if not links:
        return prompts
    size = sum(links[url].size for url in urls if url in links)
    context.backend.limits.check_size("What the links name", size)
    await context.body_reader.reserve(size)
    stored: dict[str | None, bytes] = {}
    for run in {link.run for link in links.values()}:
        await context.backend.access.authorize(context.identity, Action("read", run))
    for url, link in links.items():
        await link.check(context.client)
        stored[url] = await link.read(context.client)

    def resolved(file: File) -> File:
        return replace(file, data=stored[file.url], url=None) if file.url in stored else file

    return [prompt._replace(files=tuple(map(resolved, prompt.files))) for prompt in prompts]


class _RoleAndId(Struct, frozen=True):
    """The two fields that a message has in both protocols."""

    role: str
    id: str = ""


class _Trailing(NamedTuple):
    """One of the user's messages that follow the last answer in a request: its id, and its JSON."""

    id: str
    fields: Any


def history_in(messages: Sequence[Any]) -> Sequence[Any]:
    """Return a request's messages before the first of the user's that follow its last answer."""
    roles = [each.get("role") if isinstance(each, dict) else None for each in messages]
    answered = max((n for n, role in enumerate(roles, 1) if role in ("assistant", "tool")), default=0)
    return messages[: next((n for n in range(answered, len(roles)) if roles[n] == "user"), len(roles))]


async def _never_sent(loader: MessageLoader, messages: Sequence[Any]) -> list[Any]:
    """Return the user's messages before the request's last one that the run lacks, oldest first.

    A send that failed leaves its message in the client's list. The search goes backwards, and stops at the
    first answer or the first message that the run has.
    """
    trailing: list[_Trailing] = []  # newest first
    for message in reversed(messages):
        heading: _RoleAndId = convert(message, _RoleAndId)
        if heading.role in ("assistant", "tool"):
            break
        if heading.role == "user":
            trailing.append(_Trailing(heading.id, message))
    if len(trailing) == 1:
        return []
    known = await _known_ids(loader, {each.id for each in trailing})
    unknown = [each.fields for each in takewhile(lambda each: each.id not in known, trailing)]
    return unknown[1:][::-1]  # without the last message, and oldest first


async def _known_ids(loader: MessageLoader, ids: set[str]) -> set[str | None]:
    """Return the newest of `ids` that the transcript has, and the ids of the pending entries."""
    state = await brief_state_or_none(loader.run, loader.sizes)
    if not state:
        return set()
    placed = (
        front_end_id(each.id)
        async for each in backwards(loader.run, state)
        if is_prompt(each) and front_end_id(each.id) in ids
    )
    return {await anext(placed, None), *(front_end_id(entry.id) for entry in state.pending)}


async def answer(context: RequestContext, run: Run, replies: Mapping[str, PostedAnswer]) -> None:
    """Answer each question as the caller. One that another device has already settled is skipped."""
    for id, reply in replies.items():
        try:
            command = Answer(run.id, id, **reply._asdict(), author=context.identity.subject)
            await context.screening(idempotent=False).submit(command)
        except RunwireError as error:
            if error.code not in ("already_answered", "not_found"):
                raise


def annotations_from(metadata: Any) -> dict[str, Any]:
    """Return the annotations for a posted message's `metadata`, if that is an object.

    A page posts back what it has loaded, so the keys that only a backend may write are left out.
    """
    fields = metadata if isinstance(metadata, dict) else {}
    return {key: value for key, value in fields.items() if not key.startswith(RESERVED_PREFIX)}


def file_from_url(url: str, media_type: str, name: str | None) -> File:
    """Return the file that a URL stands for: with its data for a `data:` URL, and else with only the URL."""
    if not url.startswith("data:"):
        return File(media_type, url=url, name=name)
    header, _, data = url.partition(",")
    if header.endswith(";base64"):
        return File(media_type, decode_base64(data), name=name)
    return File(media_type, unquote_to_bytes(mend(data)), name=name)


def decode_base64(data: str) -> bytes:
    with suppress(ValueError):
        return base64.b64decode(data, validate=True)
    raise RunwireError("invalid", "A file's data is not valid base64.")
