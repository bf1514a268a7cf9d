"""The routes of runs: one for each call of `Client` and `Run`."""

from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict

import runwire
from runwire import File, Message, RunState, RunSummary, RunwireError, Wait
from runwire_broker.gateway.request_context import Visit
from runwire_broker.gateway.routing import Body, Routes
from runwire_protocol import commands as c
from runwire_protocol.ids import AnyId, Id, Label, Title, new_id
from runwire_protocol.topics import run_topic

route = Routes()


class NewRun(Body, frozen=True):
    agents: c.Agents
    id: Id | None = None
    title: Title | None = None
    mode: c.Mode = "supersede"
    order: c.Order = "parallel"
    auto_turns: c.AutoTurns = 0
    mentions: bool = False
    metadata: Any = None


class Upload(Struct, frozen=True):
    """A file, by its data or by its url. The other fields of a `File` are not a caller's, and are ignored."""

    media_type: Label
    data: bytes | None = None
    url: str | None = None
    name: Label | None = None


class NewMessage(Body, frozen=True):
    text: str
    mode: c.Mode | None = None
    to: Id | None = None
    files: Annotated[tuple[Upload, ...], Meta(max_length=c.MAX_FILES)] = ()
    replaces: AnyId | None = None
    silent: bool = False
    id: Id | None = None
    metadata: Any = None

    def command(self, visit: Visit) -> c.SendMessage:
        fields = {name: getattr(self, name) for name in NewMessage.__struct_fields__}
        fields["id"] = self.id or visit.key or new_id()
        fields["files"] = tuple(File(**asdict(file)) for file in self.files)
        return visit.message(**fields)


class Page(Body, frozen=True):
    before: AnyId | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class RunPage(Body, frozen=True):
    cursor: c.Cursor | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class Regeneration(Body, frozen=True):
    metadata: Any = None


class RunChanges(Body, frozen=True):
    title: Title | None = None
    metadata: Any = None


class Stop(Body, frozen=True):
    generation: Annotated[int, Meta(ge=0, le=2**53)] | None = None


class NewText(Body, frozen=True):
    text: str


class Answer(Body, frozen=True):
    value: Any
    note: Title | None = None
    arguments: dict[str, Any] | None = None
    remember: bool = False


class Tool(Body, frozen=True):
    tool: Label


class Agents(Body, frozen=True):
    agents: c.Agents


class Sent(Struct, frozen=True):
    id: str
    generation: int | None
    run_id: str

    @classmethod
    def of(cls, sent: runwire.Sent) -> "Sent":
        return cls(sent.id, sent.generation, sent.run_id)


class Made(Struct, frozen=True):
    id: str


class Stopped(Struct, frozen=True):
    stopped: bool


class Stats(Struct, frozen=True):
    refused_writes: int
    gaps: int
    resyncs: int


@route("GET", "/v1/agents")
async def list_agents(visit: Visit) -> list[str]:
    """The agents that are on offer, and that the token may call."""
    return list(filter(visit.may_call, await visit.client.agents()))


@route("POST", "/v1/runs")
async def create_run(visit: Visit, body: NewRun) -> RunState:
    """Create a run. The same id and fields again return it."""
    visit.check_agents(body.agents)
    options = asdict(body)
    return await (await visit.client.create_run(options.pop("id") or visit.key, **options)).state()


@route("GET", "/v1/runs")
async def list_runs(visit: Visit, query: RunPage) -> list[RunSummary]:
    """Runs, the most recently updated first, after the row that has `cursor`."""
    return await visit.client.list_runs(**asdict(query))


@route("GET", "/v1/runs/{run}")
async def get_run(visit: Visit) -> RunState:
    """A snapshot."""
    return await visit.run.state()


@route("PATCH", "/v1/runs/{run}")
async def update_run(visit: Visit, body: RunChanges) -> None:
    """Replace the title, the metadata, or both."""
    await visit.run.update(**asdict(body))


@route("DELETE", "/v1/runs/{run}")
async def delete_run(visit: Visit) -> None:
    """End all work, and remove the run with its children."""
    await visit.run.delete()


@route("POST", "/v1/runs/{run}/messages")
async def send(visit: Visit, body: NewMessage) -> Sent:
    """Send a message, or with `replaces` edit one."""
    return Sent.of(await visit.send(visit.run, body.command(visit)))


@route("GET", "/v1/runs/{run}/messages")
async def history(visit: Visit, query: Page) -> list[Message]:
    """The messages before the one with the id `before`, oldest first. Fewer than `limit` if large."""
    return await visit.run._history(query.before, query.limit, visit.backend.limits.max_message_bytes)


@route("GET", "/v1/runs/{run}/messages/{id}")
async def get_message(visit: Visit) -> Message:
    """A message with nothing cut."""
    return await visit.run.message(visit.path["id"])


@route("GET", "/v1/runs/{run}/messages/{id}/result")
async def get_result(visit: Visit) -> list[Message]:
    """Wait for the answer to a message."""
    answer = await visit.while_connected((await visit.run._sent(visit.path["id"])).result())
    if answer is None:
        raise RunwireError("unreachable", "The gateway is closing. Ask again.")
    visit.identity.check_expiry()
    return answer


@route("POST", "/v1/runs/{run}/regenerate")
async def regenerate(visit: Visit, body: Regeneration) -> Sent:
    """Answer the last user message again."""
    return Sent.of(await visit.run.regenerate(metadata=body.metadata, **visit.caller))


@route("POST", "/v1/runs/{run}/stop")
async def stop(visit: Visit, body: Stop) -> Stopped:
    """End the run's work, and keep the text so far."""
    return Stopped(await visit.run.stop(generation=body.generation))


@route("POST", "/v1/runs/{run}/context")
async def add_context(visit: Visit, body: NewText) -> Made:
    """Add a note for the next exchange."""
    return Made(await visit.run.add_context(body.text, author=visit.identity.author))


@route("PATCH", "/v1/runs/{run}/pending/{id}")
async def edit_pending(visit: Visit, body: NewText) -> None:
    """Change a queued message."""
    await visit.run.edit_pending(visit.path["id"], body.text, **visit.caller)


@route("DELETE", "/v1/runs/{run}/pending/{id}")
async def recall(visit: Visit) -> None:
    """Take a queued message back."""
    await visit.run.recall(visit.path["id"])


@route("POST", "/v1/runs/{run}/questions/{id}")
async def answer(visit: Visit, body: Answer) -> None:
    """Answer a question or an approval. `arguments` approves a call with others, `remember` later ones."""
    await visit.run.answer(visit.path["id"], **asdict(body), author=visit.identity.author)


@route("POST", "/v1/runs/{run}/forget-approval")
async def forget_approval(visit: Visit, body: Tool) -> None:
    """Ask again before a tool's calls."""
    await visit.run.forget_approval(body.tool)


@route("PUT", "/v1/runs/{run}/agents")
async def set_agents(visit: Visit, body: Agents) -> None:
    """Replace the run's agents."""
    visit.check_agents(body.agents)
    await visit.run.set_agents(body.agents)


@route("PUT", "/v1/runs/{run}/muted/{agent}")
async def mute(visit: Visit) -> None:
    """Have an agent answer only what is sent to it."""
    await visit.run.mute(visit.path["agent"])


@route("DELETE", "/v1/runs/{run}/muted/{agent}")
async def unmute(visit: Visit) -> None:
    """Undo a mute."""
    await visit.run.unmute(visit.path["agent"])


@route("POST", "/v1/runs/{run}/warm")
async def warm(visit: Visit) -> None:
    """Have the agents open their resources now."""
    await visit.run.warm()


@route("GET", "/v1/runs/{run}/why")
async def why(visit: Visit) -> list[Wait]:
    """What each unfinished thing waits for."""
    return await visit.run.why()


@route("GET", "/v1/runs/{run}/stats")
async def stats(visit: Visit) -> Stats:
    """The writes that the fence refused since the run woke, and the repairs of this gateway's view."""
    run = visit.run
    refused = await run._ask(c.GetRefusedWrites(run.id))
    channel = visit.backend.channels.open.get((visit.identity.space, run_topic(run.id)))
    repairs = channel.follower.stats if channel else runwire.ViewStats()
    return Stats(refused, repairs.gaps, repairs.resyncs)
