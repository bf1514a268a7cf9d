"""The routes of a run's messages: sending, reading and changing them, their versions, and the queue."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import asdict

from runwire import Data, File, Message
from runwire.internal import find_sent, history_within
from runwire_broker.gateway.auth.identity import expired_error, has_expired
from runwire_broker.gateway.request_context import RequestContext
from runwire_broker.gateway.routing import RequestBody, RouteTable, schema_name
from runwire_protocol import commands as c
from runwire_protocol.content.labels import Annotations
from runwire_protocol.ids import AnyId, Id, Label, new_id

route = RouteTable()


class Upload(Struct, frozen=True):
    """A file to send, by its `data` or by its `url`. Any other field of a `File` is ignored."""

    media_type: Label
    data: bytes | None = None
    url: str | None = None
    name: Label | None = None


Uploads = Annotated[tuple[Upload, ...], Meta(max_length=c.MAX_FILES)]


def as_files(uploads: Uploads) -> tuple[File, ...]:
    return tuple(File(**asdict(upload)) for upload in uploads)


class DataToSend(Struct, frozen=True):
    """A data part to send. Any other field of a `Data` is ignored."""

    name: Label
    value: Any
    id: Label | None = None


@schema_name("NewMessage")
class MessageToSend(RequestBody, frozen=True):
    """A message to send, with the options of `Run.send`."""

    text: str
    mode: c.Mode | None = None
    to: Id | None = None
    files: Uploads = ()
    replaces: AnyId | None = None
    silent: bool = False
    id: Id | None = None
    metadata: Any = None
    annotations: Annotations = field(default_factory=dict)
    data: Annotated[tuple[DataToSend, ...], Meta(max_length=c.MAX_DATA_PARTS)] = ()
    tools: c.SentTools = ()

    def to_command(self, context: RequestContext, run: str) -> c.SendMessage:
        """Build the command that sends this message as the request's caller."""
        fields = {name: getattr(self, name) for name in MessageToSend.__struct_fields__}
        fields["id"] = self.id or context.idempotency_key or new_id()
        fields["files"] = as_files(self.files)
        fields["data"] = tuple(Data(**asdict(part)) for part in self.data)
        return context.new_message(run, **fields)


@schema_name("Page")
class HistoryPage(RequestBody, frozen=True):
    """Which messages to read: the last `limit` before the one with the id `before`."""

    before: AnyId | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class MessageChanges(RequestBody, frozen=True):
    """Changes to a message's annotations. Each value replaces that of its key, and null deletes the key."""

    annotations: Annotations = field(default_factory=dict)


class Regeneration(RequestBody, frozen=True):
    """The options for answering the last user message again."""

    metadata: Any = None


class NewText(RequestBody, frozen=True):
    """The text of a note, or the new text of a queued message."""

    text: str


@schema_name("Sent")
class SentMessage(Struct, frozen=True):
    """A message that the broker has stored. `generation` is null if the message was queued."""

    id: str
    generation: int | None
    run_id: str

    @classmethod
    def of(cls, accepted: c.Accepted) -> "SentMessage":
        return cls(accepted.id, accepted.generation, accepted.run)


class Made(Struct, frozen=True):
    """The id of the note or the tab that a request made."""

    id: str


@route("POST", "/v1/runs/{run}/messages", "send")
async def send(context: RequestContext, body: MessageToSend) -> SentMessage:
    """Send a message, or with `replaces` edit one."""
    return SentMessage.of(await context.screening().submit(body.to_command(context, context.run.id)))


@route("GET", "/v1/runs/{run}/messages", "read")
async def history(context: RequestContext, query: HistoryPage) -> list[Message]:
    """List the messages before the one with the id `before`, oldest first. Fewer than `limit` if large."""
    return await history_within(
        context.run, query.before, query.limit, context.backend.limits.max_message_bytes
    )


@route("GET", "/v1/runs/{run}/messages/{id}", "read")
async def get_message(context: RequestContext) -> Message:
    """Get a message with nothing cut."""
    return await context.run.message(context.path["id"])


@route("PATCH", "/v1/runs/{run}/messages/{id}", "annotate")
async def annotate(context: RequestContext, body: MessageChanges) -> None:
    """Change a message's annotations. Keys are merged, and null deletes one."""
    await context.run.annotate(context.path["id"], body.annotations)


@route("DELETE", "/v1/runs/{run}/messages/{id}", "delete")
async def delete_message(context: RequestContext) -> None:
    """Erase one message of any version for good."""
    await context.run.delete_message(context.path["id"])


@route("GET", "/v1/runs/{run}/messages/{id}/versions", "read")
async def list_versions(context: RequestContext) -> list[Message]:
    """List the messages that have stood at this one's place, oldest first."""
    return await context.run.versions(context.path["id"])


@route("GET", "/v1/runs/{run}/versions", "read")
async def list_versions_at_end(context: RequestContext) -> list[Message]:
    """List the messages that have stood after the last one, as before a regenerate that wrote nothing."""
    return await context.run.versions(None)


@route("POST", "/v1/runs/{run}/messages/{id}/select", "send")
async def select_version(context: RequestContext) -> None:
    """Make this version, with all that followed it, the transcript from its place on."""
    await context.run.select_version(context.path["id"])


@route("GET", "/v1/runs/{run}/messages/{id}/result", "read")
async def get_result(context: RequestContext) -> list[Message]:
    """Wait for the answer to a message."""
    sent = await find_sent(context.run, context.path["id"])
    answer = await context.wait_for(sent.result())
    if has_expired(context.identity):
        raise expired_error()
    return answer


@route("POST", "/v1/runs/{run}/regenerate", "send")
async def regenerate(context: RequestContext, body: Regeneration) -> SentMessage:
    """Answer the last user message again."""
    command = c.Regenerate(context.run.id, metadata=body.metadata, **context.origin)
    return SentMessage.of(await context.screening().submit(command))


@route("POST", "/v1/runs/{run}/context", "send")
async def add_context(context: RequestContext, body: NewText) -> Made:
    """Add a note for the next exchange."""
    command = c.AddContext(context.run.id, body.text, context.identity.subject)
    return Made(await context.screening().submit(command))


@route("PATCH", "/v1/runs/{run}/pending/{id}", "send")
async def edit_pending(context: RequestContext, body: NewText) -> None:
    """Change a queued message."""
    command = c.EditPending(context.run.id, context.path["id"], body.text, **context.origin)
    await context.screening().submit(command)


@route("DELETE", "/v1/runs/{run}/pending/{id}", "send")
async def recall(context: RequestContext) -> None:
    """Take a queued message back."""
    await context.run.recall(context.path["id"])
