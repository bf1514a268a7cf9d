"""The routes that copy a conversation: within a space by a fork, out by an export, and in by an append."""

from typing import Any, ClassVar

from msgspec import Raw
from msgspec.structs import asdict, replace

from runwire import Message, NewMessage, Part, RunState, RunwireError
from runwire.internal import export_after
from runwire_broker.gateway.auth.access import RESERVED_PREFIX, check_names
from runwire_broker.gateway.http.parsing import convert, load_message
from runwire_broker.gateway.request_context import RequestContext
from runwire_broker.gateway.routes.runs import state_of_new
from runwire_broker.gateway.routing import RequestBody, RouteTable
from runwire_protocol.conversation_commands import Role, UnixTime
from runwire_protocol.ids import AnyId, Id, Label
from runwire_protocol.limits import KIB
from runwire_protocol.messages.calls import calls_in, results_in
from runwire_protocol.wire import pack

route = RouteTable()

PAGE_MESSAGES = 1000
PAGE_BYTES = 512 * KIB
"""A page of an export ends once it has this size or `PAGE_MESSAGES`, and each of its calls has its result."""


class NewFork(RequestBody, frozen=True):
    """The last message to copy, and the id of the new run."""

    at: AnyId | None = None
    id: Id | None = None


class ExportPage(RequestBody, frozen=True):
    """Which messages to export: the first ones, or those after the one with the id `after`."""

    after: AnyId | None = None


class MessageToAppend(RequestBody, frozen=True):
    """A message that no export gave. `content` is text or parts, and `agent` defaults to the run's first."""

    role: Role
    content: str | tuple[Part, ...]
    agent: Id | None = None
    author: Label | None = None
    created_at: UnixTime | None = None
    id: Id | None = None


class Import(RequestBody, frozen=True):
    """Messages to append, new or exported. The same `id` and messages again change nothing."""

    has_raw_messages: ClassVar[bool] = True
    """Each message is parsed only when its turn comes, so that a long import holds up no other space."""

    messages: list[Any]
    id: Id | None = None


@route("POST", "/v1/runs/{run}/fork", "read")
async def fork(context: RequestContext, body: NewFork) -> RunState:
    """Copy the transcript through the message `at`, or all of it, to a new run."""
    id = body.id or context.idempotency_key
    await context.authorize(context.action("create", id))
    return await state_of_new(context, await context.wait_for(context.run.fork(at=body.at, id=id)))


@route("GET", "/v1/runs/{run}/export", "read")
async def export(context: RequestContext, query: ExportPage) -> list[Message]:
    """List some whole messages after the one with the id `after`, as `append` takes them. None at the end."""
    page: list[Message] = []
    page_bytes = open_calls = 0
    may_append = await context.may("append", context.run.id)
    async for message in export_after(context.run, query.after):
        page.append(_for_export(message, with_provider_data=may_append))
        page_bytes += len(pack(message))
        open_calls += len(calls_in(message)) - len(results_in(message))
        if not open_calls and (page_bytes >= PAGE_BYTES or len(page) >= PAGE_MESSAGES):
            break
    return page


def _for_export(message: Message, *, with_provider_data: bool) -> Message:
    """Leave out the annotations that `append` would refuse, and `provider_data` unless it is wanted."""
    if not with_provider_data:
        message = replace(message, parts=tuple(replace(part, provider_data=None) for part in message.parts))
    writable = {k: value for k, value in message.annotations.items() if not k.startswith(RESERVED_PREFIX)}
    return replace(message, annotations=writable)


@route("POST", "/v1/runs/{run}/append", "append")
async def append(context: RequestContext, body: Import) -> list[str]:
    """Add messages to the transcript, all or none, and start no turn. The reply has their ids."""
    messages = (_accept(context, raw, number) for number, raw in enumerate(body.messages))
    screened = context.screening().appended(context.run.id, messages)
    return await context.run.append(screened, id=body.id)


def _accept(context: RequestContext, raw: Raw, number: int) -> NewMessage | Message:
    """Parse one message of an import, check what it names, and put it in the caller's name."""
    try:
        fields = load_message(raw, context.backend.limits)
        message: NewMessage | Message = (
            convert(fields, Message)
            if "parts" in fields
            else NewMessage(**asdict(convert(fields, MessageToAppend)))
        )
        agents = [message.agent] if message.agent else []
        check_names(context.identity, agents=agents, keys=getattr(message, "annotations", ()))
    except RunwireError as error:
        raise RunwireError(error.code, f"In `messages[{number}]`: {error.message}") from None
    return message if context.backend.access.no_auth else _by(context.identity.subject, message)


def _by(author: str | None, message: NewMessage | Message) -> NewMessage | Message:
    """Name `author` on a user's message, and wherever else a person is named: none may speak for another."""
    if message.role == "user" or message.author is not None:
        message = replace(message, author=author)
    if isinstance(message, Message):
        closed = [each if each.author is None else replace(each, author=author) for each in message.questions]
        message = replace(message, questions=tuple(closed))
    return message
