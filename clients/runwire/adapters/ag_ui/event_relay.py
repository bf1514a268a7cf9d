"""Applies each of an AG-UI server's events twice: to the thread that it is sent next, and to the turn."""

from ag_ui import core

from runwire.adapters.ag_ui.answer import ShownAnswer
from runwire.adapters.ag_ui.calls import ToolCalls
from runwire.adapters.ag_ui.events import REJECTION_EVENT, to_json
from runwire.adapters.ag_ui.messages import SIGNATURE_FIELD
from runwire.adapters.ag_ui.server import AgUiServer
from runwire.adapters.ag_ui.state import SharedState
from runwire.adapters.ag_ui.subagents import ShownSubagents
from runwire.adapters.ag_ui.thread import AgUiThread, append_text, is_own
from runwire.adapters.formats.content import Json
from runwire.agents.turn import NAME_CHARS, Turn
from runwire_protocol.content.parts import Data, Reasoning
from runwire_protocol.worker_commands import ToolSpec


class EventRelay:
    """Takes the events of all the responses on one thread. It is given no chunk events."""

    def __init__(
        self,
        turn: Turn,
        server: AgUiServer,
        tools: list[ToolSpec],
        thread: AgUiThread,
        answer: ShownAnswer,
        state: SharedState,
    ) -> None:
        self.has_delegated = False
        """Whether any event has come from a sub-agent."""
        self._thread = thread
        self._answer = answer
        self._state = state
        self._subagents = ShownSubagents(answer, server.log_subagent_error)
        self.calls = ToolCalls(turn, tools, thread, answer, self._subagents)

    async def handle(self, event: core.Event) -> None:
        owner = getattr(event, "subagent_run_id", None)
        self.has_delegated |= owner is not None
        match event:
            case core.TextMessageStartEvent():
                self._thread.message(event.message_id, event.role or "assistant", owner)
            case core.ReasoningMessageStartEvent():
                self._thread.message(event.message_id, "reasoning", owner)
            case core.TextMessageContentEvent():
                await self._write(self._thread.message(event.message_id, "assistant", owner), event.delta)
            case core.ReasoningMessageContentEvent():
                await self._write(self._thread.message(event.message_id, "reasoning", owner), event.delta)
            case core.TextMessageEndEvent() | core.ReasoningMessageEndEvent():
                if message := self._thread.by_id.get(event.message_id):
                    await self._subagents.show_message(message)
            case core.ReasoningEncryptedValueEvent():
                await self._keep_signature(event.entity_id, event.encrypted_value)
            case core.ToolCallStartEvent():
                await self.calls.start(event)
            case core.ToolCallArgsEvent():
                await self.calls.add_arguments(event.tool_call_id, event.delta)
            case core.ToolCallEndEvent():
                await self.calls.end(event.tool_call_id)
            case core.ToolCallResultEvent():
                await self.calls.add_result(event)
            case core.MessagesSnapshotEvent():
                await self._replace_messages(to_json(event.messages))
            case core.StateSnapshotEvent():
                await self._state.replace(event.snapshot)
            case core.StateDeltaEvent():
                await self._state.patch(to_json(event.delta))
            case core.SubagentStartedEvent() | core.SubagentFinishedEvent() | core.SubagentErrorEvent():
                await self._subagents.show_event(event)
            case core.CustomEvent(value={"message_id": id}) if event.name == REJECTION_EVENT:
                await self._replace_messages([each for each in self._thread.messages if each["id"] != id])
            case core.CustomEvent():
                await self._answer.add(Data(event.name[:NAME_CHARS] or "custom", event.value))
                self._answer.is_given = True  # some servers answer only with what a page draws
            case core.RunFinishedEvent() | core.RunErrorEvent():
                await self._show_subagents_messages()

    async def _write(self, message: Json, delta: str) -> None:
        if not delta or message["role"] not in ("assistant", "reasoning"):
            return
        append_text(message, "content", delta)
        if is_own(message) and message["role"] == "assistant":
            await self._answer.write(message["id"], delta)
        elif is_own(message):
            await self._answer.add(Reasoning(delta))

    async def _keep_signature(self, id: str, signature: str) -> None:
        """Store a signature with the call or message that `id` names, so that the server gets it back."""
        signed = self.calls.open[id].fields if id in self.calls.open else self._thread.by_id.get(id, {})
        signed[SIGNATURE_FIELD] = signature
        if signed.get("role") == "reasoning" and is_own(signed):
            await self._answer.add(Reasoning("", provider_data={SIGNATURE_FIELD: signature}))

    async def _replace_messages(self, messages: list[Json]) -> None:
        """Replace the thread's messages, and have the turn follow in all that it can still change."""
        self._thread.replace(messages)
        own = filter(is_own, self._thread.new_messages())
        texts = {each["id"]: each.get("content") or "" for each in own if each["role"] == "assistant"}
        await self._answer.set_texts(texts)
        await self._show_subagents_messages()
        await self.calls.follow_snapshot()

    async def _show_subagents_messages(self) -> None:
        for message in self._thread.new_messages():
            await self._subagents.show_message(message)
