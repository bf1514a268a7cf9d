"""The agent that hands each turn to an AG-UI server, and asks it again after tool calls and interrupts."""

from typing import Any
from uuid import uuid4

from ag_ui import core
from msgspec.structs import asdict

from runwire.adapters.ag_ui.messages import to_ag_ui
from runwire.adapters.ag_ui.server import AgUiServer
from runwire.adapters.ag_ui.thread import AgUiThread
from runwire.adapters.formats.content import Json
from runwire.adapters.upstream import MAX_ROUNDS
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire_protocol.errors import TurnFailed


def offer(worker: Worker, url: str, *, name: str = "assistant", **options: Any) -> None:
    """Offer the AG-UI server at `url` as an agent. `options` go to `worker.agent`.

    Each turn is a new AG-UI thread that is given the whole history, so the server's own memory cannot bring
    back messages that were removed. `AG_UI_API_KEY`, if it is set, is sent as a bearer token. A failure of
    the server fails the turn, with a message that says what to do.
    """
    server = AgUiServer(url)

    async def answer(turn: Turn) -> None:
        await _answer(turn, server)

    worker.agent(answer, name=name, **options)


async def _answer(turn: Turn, server: AgUiServer) -> None:
    """Answer a turn with requests to the server, until one ends with no tool call or interrupt to answer."""
    metadata = turn.metadata if isinstance(turn.metadata, dict) else {}
    tools = await turn.tools()
    messages = to_ag_ui(await turn.history())
    thread = AgUiThread(turn, messages, _first_state(turn, metadata), {tool.name for tool in tools})
    common_fields = {
        "threadId": str(uuid4()),
        "protocolVersion": core.PROTOCOL_VERSION,
        "tools": [asdict(tool) for tool in tools],
        "context": metadata.get("context") or [],
        "forwardedProps": metadata.get("forwardedProps") or {},
    }
    resume: list[Json] = []
    for _ in range(MAX_ROUNDS):
        request = common_fields | {"runId": str(uuid4()), "messages": thread.messages, "state": thread.state}
        if resume:
            request["resume"] = resume
        interrupts = await server.run(request, thread)
        await thread.save_state()
        called_tools = await thread.call_tools()
        resume = await thread.answer_interrupts(interrupts)
        if not (called_tools or resume):
            return
    raise TurnFailed(f"The agent was still not done after {MAX_ROUNDS} rounds. Send again to go on.")


def _first_state(turn: Turn, metadata: Json) -> Any:
    """Return the AG-UI state that a turn starts with: the one that was sent, or else the one last saved."""
    if metadata.get("state") is not None:
        return metadata["state"]
    return {} if turn.checkpoint is None else turn.checkpoint
