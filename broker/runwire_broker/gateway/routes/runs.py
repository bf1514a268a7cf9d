"""The routes of runs as wholes: making, finding, configuring and stopping them, and answering questions."""

import time
from typing import Annotated, Any, cast

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, replace

from runwire import Hit, Run, RunState, RunSummary, RunwireError, ViewStats, Wait
from runwire.internal import request
from runwire_broker.gateway.auth.access import may_call
from runwire_broker.gateway.auth.identity import readable_trees
from runwire_broker.gateway.request_context import RequestContext
from runwire_broker.gateway.routing import RequestBody, RouteTable, schema_name
from runwire_protocol import commands as c
from runwire_protocol.content.labels import LabelChanges, Labels
from runwire_protocol.conversation_commands import SEARCH_CHARS, Search
from runwire_protocol.ids import Id, Label, Title
from runwire_protocol.topics import run_topic

route = RouteTable()

MAX_HIDDEN_ROWS = 10_000
FILL_S = 10
"""Filling one page is given up once the `authorize` hook has refused that many rows, or after this long."""
REFILL_ROWS = 100
"""The fewest rows that are read at a time to fill a page up."""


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
    labels: Labels = field(default_factory=dict)


class RunPage(RequestBody, frozen=True):
    """Which runs to list: `limit` of them, after the row that has `cursor`."""

    cursor: c.Cursor | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    labels: Labels = field(default_factory=dict)
    without_labels: LabelChanges = field(default_factory=dict)
    roots_only: bool = False


class SearchPage(RequestBody, frozen=True):
    """What to search for, and which hits to list: `limit` of them, after the one that has `cursor`."""

    text: Annotated[str, Meta(max_length=SEARCH_CHARS)]
    labels: Labels = field(default_factory=dict)
    cursor: c.Cursor | None = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 20


class RunChanges(RequestBody, frozen=True):
    """A run's new title and metadata, and changes to its labels. A field that is left out stays as it is."""

    title: Title | None = None
    metadata: Any = None
    labels: LabelChanges = field(default_factory=dict)


@schema_name("Stop")
class StopRequest(RequestBody, frozen=True):
    """The options of a stop. With `generation`, nothing is stopped if the run has another."""

    generation: Annotated[int, Meta(ge=0, le=2**53)] | None = None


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
    inherit: bool = False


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
    return [agent for agent in offered if may_call(context.identity, agent)]


@route("POST", "/v1/runs", "create", run_in="id")
async def create_run(context: RequestContext, body: NewRun) -> RunState:
    """Create a run. The same id and fields again return it."""
    options = asdict(body)
    id = options.pop("id") or context.idempotency_key
    return await state_of_new(context, await context.idempotent_client.create_run(id, **options))


async def state_of_new(context: RequestContext, run: Run) -> RunState:
    """Return the state of a run that a request has made, or a blank one if the caller may not read it.

    It may be an old run with messages, which was made in the same way.
    """
    state = await run.state()
    is_shown = await context.may("read", run.id)
    return state if is_shown else RunState(run.id, state.position, "idle", state.buffer_chars)


@route("GET", "/v1/runs", "read")
async def list_runs(context: RequestContext, query: RunPage) -> list[RunSummary]:
    """List runs, the most recently updated first, after the row that has `cursor`."""
    return await _readable_page(context, c.ListRuns(**asdict(query)))


@route("GET", "/v1/search", "read")
async def search(context: RequestContext, query: SearchPage) -> list[Hit]:
    """Find the titles and finished messages that have all the words of `text`, newest first."""
    return await _readable_page(context, Search(**asdict(query)))


async def _readable_page(context: RequestContext, query: c.ListRuns | Search) -> list[Any]:
    """Return a page of rows or hits of the runs that the caller may read.

    A short page means the end of the list, so one with hidden rows is filled up. No cursor is a hidden row's.
    """
    query = replace(query, within=readable_trees(context.identity))
    limit = query.limit
    page: list[RunSummary | Hit] = []
    rows_read = 0
    deadline = time.monotonic() + FILL_S
    while rows_read - len(page) < MAX_HIDDEN_ROWS and time.monotonic() < deadline:
        rows = await request(context.client, cast(c.Request[tuple[RunSummary | Hit, ...]], query))
        readable = await context.readable(map(_run_of, rows))
        page += [row for row in rows if _run_of(row) in readable]
        if len(page) >= limit or len(rows) < query.limit:
            return page[:limit]
        rows_read += len(rows)
        query = replace(query, cursor=rows[-1].cursor, limit=max(limit, REFILL_ROWS))
    raise RunwireError("too_large", "Too many runs here are not the caller's. Narrow the list by `labels`.")


def _run_of(row: RunSummary | Hit) -> str:
    return row.run_id if isinstance(row, Hit) else row.id


@route("GET", "/v1/runs/{run}", "read")
async def get_run(context: RequestContext) -> RunState:
    """Get a snapshot of the run's state."""
    return await context.run.state()


@route("PATCH", "/v1/runs/{run}", "manage")
async def update_run(context: RequestContext, body: RunChanges) -> None:
    """Replace the title or the metadata. `labels` are merged, and null deletes one."""
    await context.run.update(**asdict(body))


@route("DELETE", "/v1/runs/{run}", "delete")
async def delete_run(context: RequestContext) -> None:
    """End all work, and remove the run with its children."""
    await context.run.delete()


@route("POST", "/v1/runs/{run}/stop", "stop")
async def stop(context: RequestContext, body: StopRequest) -> Stopped:
    """End the run's work, and keep the text so far."""
    return Stopped(await context.run.stop(generation=body.generation))


@route("POST", "/v1/runs/{run}/questions/{id}", "answer")
async def answer(context: RequestContext, body: QuestionAnswer) -> None:
    """Answer a question or an approval. `arguments` replaces the call's; `remember` approves later calls."""
    command = c.Answer(context.run.id, context.path["id"], **asdict(body), author=context.identity.subject)
    await context.screening().submit(command)


@route("POST", "/v1/runs/{run}/forget-approval", "answer")
async def forget_approval(context: RequestContext, body: ToolName) -> None:
    """Forget a tool's remembered approval, so that its calls need approval again."""
    await context.run.forget_approval(body.tool)


@route("PUT", "/v1/runs/{run}/agents", "manage")
async def set_agents(context: RequestContext, body: Agents) -> None:
    """Replace the run's agents. With `inherit`, the new ones see the old ones' answers as their own."""
    await context.run.set_agents(body.agents, inherit=body.inherit)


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
