"""The routes of runs: one for each call of `Client` and `Run`."""

from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict

from runwire import File, Message, RunState, RunSummary, RunwireError, Sent, ViewStats, Wait
from runwire.internal import find_sent, history_within, request
from runwire_broker.gateway.request_context import RequestContext
from runwire_broker.gateway.routing import RequestBody, RouteTable, schema_name
from runwire_protocol import commands as c
from runwire_protocol.ids import AnyId, Id, Label, Title, new_id
from runwire_protocol.topics import run_topic

route = RouteTable()


class NewRun(RequestBody, frozen=True):
    """The settings of a run to create."""

    agents: c.Agents
    id: Id | None = None
    title: Title | None = None
    mode: c.Mode = "supersede"
    order: c.Order = "parallel"
    auto_turns: c.AutoTurns = 0
    mentions: bool = False
    metadata: Any = None


class Upload(Struct, frozen=True):
    """A file to send, by its `data` or by its `url`. Any other field of a `File` is ignored."""

    media_type: Label
    data: bytes | None = None
    url: str | None = None
    name: Label | None = None


class NewMessage(RequestBody, frozen=True):
    """A message to send, with the options of `Run.send`."""

    text: str
    mode: c.Mode | None = None
    to: Id | None = None
    files: Annotated[tuple[Upload, ...], Meta(max_length=c.MAX_FILES)] = ()
    replaces: AnyId | None = None
    silent: bool = False
    id: Id | None = None
    metadata: Any = None

    def to_command(self, context: RequestContext) -> c.SendMessage:
        """Build the command that sends this message as the request's caller."""
        fields = {name: getattr(self, name) for name in NewMessage.__struct_fields__}
        fields["id"] = self.id or context.idempotency_key or new_id()
        fields["files"] = tuple(File(**asdict(file)) for file in self.files)
        return context.new_message(**fields)


@schema_name("Page")
class HistoryPage(RequestBody, frozen=True):
    """Which messages to read: the last `limit` before the one with the id `before`."""

    before: AnyId | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class RunPage(RequestBody, frozen=True):
    """Which runs to list: `limit` of them, after the row that has `cursor`."""

    cursor: c.Cursor | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class Regeneration(RequestBody, frozen=True):
    """The options for answering the last user message again."""

    metadata: Any = None


class RunChanges(RequestBody, frozen=True):
    """A run's new title and metadata. A field that is left out stays as it is."""

    title: Title | None = None
    metadata: Any = None


@schema_name("Stop")
class StopRequest(RequestBody, frozen=True):
    """The options of a stop. With `generation`, nothing is stopped if the run has another."""

    generation: Annotated[int, Meta(ge=0, le=2**53)] | None = None


class NewText(RequestBody, frozen=True):
    """The text of a note, or the new text of a queued message."""

    text: str


@schema_name("Answer")
class QuestionAnswer(RequestBody, frozen=True):
    """A person's answer to a question or an approval."""

    value: Any
    note: Title | None = None
    arguments: dict[str, Any] | None = None
    remember: bool = False


@schema_name("Tool")
class ToolName(RequestBody, frozen=True):
    """The tool whose remembered approval is to be forgotten."""

    tool: Label


class Agents(RequestBody, frozen=True):
    """A run's new list of agents."""

    agents: c.Agents


@schema_name("Sent")
class SentMessage(Struct, frozen=True):
    """A message that the broker has stored. `generation` is null if the message was queued."""

    id: str
    generation: int | None
    run_id: str

    @classmethod
    def of(cls, sent: Sent) -> "SentMessage":
        return cls(sent.id, sent.generation, sent.run_id)


class Made(Struct, frozen=True):
    """The id of the note or the tab that a request made."""

    id: str


class Stopped(Struct, frozen=True):
    """Whether a stop found any work to end."""

    stopped: bool


class Stats(Struct, frozen=True):
    """How many writes to a run the fence refused, and how often this gateway repaired its view of the run."""

    refused_writes: int
    gaps: int
    resyncs: int


@route("GET", "/v1/agents", "read")
async def list_agents(context: RequestContext) -> list[str]:
    """List the agents that workers offer and that the token may call."""
    offered = await context.client.agents()
    return [agent for agent in offered if context.backend.access.may_call(context.identity, agent)]


@route("POST", "/v1/runs", "create")
async def create_run(context: RequestContext, body: NewRun) -> RunState:
    """Create a run. The same id and fields again return it."""
    options = asdict(body)
    id = options.pop("id") or context.idempotency_key
    run = await context.idempotent_client.create_run(id, **options)
    return await run.state()


@route("GET", "/v1/runs", "read")
async def list_runs(context: RequestContext, query: RunPage) -> list[RunSummary]:
    """List runs, the most recently updated first, after the row that has `cursor`."""
    return await context.client.list_runs(**asdict(query))


@route("GET", "/v1/runs/{run}", "read")
async def get_run(context: RequestContext) -> RunState:
    """Get a snapshot of the run's state."""
    return await context.run.state()


@route("PATCH", "/v1/runs/{run}", "manage")
async def update_run(context: RequestContext, body: RunChanges) -> None:
    """Replace the title, the metadata, or both."""
    await context.run.update(**asdict(body))


@route("DELETE", "/v1/runs/{run}", "delete")
async def delete_run(context: RequestContext) -> None:
    """End all work, and remove the run with its children."""
    await context.run.delete()


@route("POST", "/v1/runs/{run}/messages", "send", authorizes_run=True)
async def send(context: RequestContext, body: NewMessage) -> SentMessage:
    """Send a message, or with `replaces` edit one."""
    return SentMessage.of(await context.send(context.run, body.to_command(context)))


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


@route("GET", "/v1/runs/{run}/messages/{id}/result", "read")
async def get_result(context: RequestContext) -> list[Message]:
    """Wait for the answer to a message."""
    sent = await find_sent(context.run, context.path["id"])
    answer = await context.while_connected(sent.result())
    if answer is None:
        raise RunwireError("unreachable", "The gateway is closing. Ask again.")
    context.identity.check_expiry()
    return answer


@route("POST", "/v1/runs/{run}/regenerate", "send")
async def regenerate(context: RequestContext, body: Regeneration) -> SentMessage:
    """Answer the last user message again."""
    return SentMessage.of(await context.run.regenerate(metadata=body.metadata, **context.caller))


@route("POST", "/v1/runs/{run}/stop", "stop")
async def stop(context: RequestContext, body: StopRequest) -> Stopped:
    """End the run's work, and keep the text so far."""
    return Stopped(await context.run.stop(generation=body.generation))


@route("POST", "/v1/runs/{run}/context", "send")
async def add_context(context: RequestContext, body: NewText) -> Made:
    """Add a note for the next exchange."""
    return Made(await context.run.add_context(body.text, author=context.identity.author))


@route("PATCH", "/v1/runs/{run}/pending/{id}", "send")
async def edit_pending(context: RequestContext, body: NewText) -> None:
    """Change a queued message."""
    await context.run.edit_pending(context.path["id"], body.text, **context.caller)


@route("DELETE", "/v1/runs/{run}/pending/{id}", "send")
async def recall(context: RequestContext) -> None:
    """Take a queued message back."""
    await context.run.recall(context.path["id"])


@route("POST", "/v1/runs/{run}/questions/{id}", "answer")
async def answer(context: RequestContext, body: QuestionAnswer) -> None:
    """Answer a question or an approval. `arguments` replaces the call's; `remember` approves later calls."""
    await context.run.answer(context.path["id"], **asdict(body), author=context.identity.author)


@route("POST", "/v1/runs/{run}/forget-approval", "answer")
async def forget_approval(context: RequestContext, body: ToolName) -> None:
    """Forget a tool's remembered approval, so that its calls need approval again."""
    await context.run.forget_approval(body.tool)


@route("PUT", "/v1/runs/{run}/agents", "manage")
async def set_agents(context: RequestContext, body: Agents) -> None:
    """Replace the run's agents."""
    await context.run.set_agents(body.agents)


@route("PUT", "/v1/runs/{run}/muted/{agent}", "manage")
async def mute(context: RequestContext) -> None:
    """Have an agent answer only what is sent to it."""
    await context.run.mute(context.path["agent"])


@route("DELETE", "/v1/runs/{run}/muted/{agent}", "manage")
async def unmute(context: RequestContext) -> None:
    """Undo a mute."""
    await context.run.unmute(context.path["agent"])


@route("POST", "/v1/runs/{run}/warm", "send")
async def warm(context: RequestContext) -> None:
    """Have the agents open their resources now."""
    await context.run.warm()


@route("GET", "/v1/runs/{run}/why", "read")
async def why(context: RequestContext) -> list[Wait]:
    """List what is unfinished in the run and the runs below it, and what each waits for."""
    return await context.run.why()


@route("GET", "/v1/runs/{run}/stats", "read")
async def stats(context: RequestContext) -> Stats:
    """Count the writes that the fence refused since the run woke, and the repairs of this gateway's view."""
    run = context.run
    refused = await request(run, c.GetRefusedWrites(run.id))
    channel = context.backend.channels.open.get((context.identity.space, run_topic(run.id)))
    repairs = channel.follower.stats if channel else ViewStats()
    return Stats(refused, repairs.gaps, repairs.resyncs)
