"""Applies each of an AG-UI server's events twice: to the thread that it is sent next, and to the turn."""

from ag_ui import core

from runwire.adapters.ag_ui import langgraph_server
from runwire.adapters.ag_ui.activities import ShownActivities
from runwire.adapters.ag_ui.answer import ShownAnswer
from runwire.adapters.ag_ui.calls import ToolCalls
from runwire.adapters.ag_ui.events import REJECTION_EVENT, to_json
from runwire.adapters.ag_ui.messages import SIGNATURE_FIELD
from runwire.adapters.ag_ui.server import AgUiServer
from runwire.adapters.ag_ui.snapshots import calls_in
from runwire.adapters.ag_ui.state import SharedState
from runwire.adapters.ag_ui.subagents import ShownSubagents
from runwire.adapters.ag_ui.thread import AgUiThread, append_text, is_own
from runwire.adapters.formats.content import Json
from runwire.agents.turn import NAME_CHARS, Turn
from runwire_protocol.content.parts import Data, Reasoning
from runwire_protocol.state import ToolSpec


class EventRelay:
    """Takes the events of a turn's responses on one thread. It is given no chunk events."""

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
        self.event_count = 0
        self._graphs_interrupts: list[core.Interrupt] = []
        self._thread = thread
        self._activities = ShownActivities(answer)
        self._answer = answer
        self._state = state
        self._subagents = ShownSubagents(answer, server.log_subagent_error)
        self.calls = ToolCalls(turn, tools, thread, answer, self._subagents)

    def take_interrupts(self, last: core.RunFinishedEvent) -> list[core.Interrupt]:
        """Return the interrupts of the response that `last` has ended."""
        announced, self._graphs_interrupts = self._graphs_interrupts, []
        if isinstance(last.outcome, core.RunFinishedInterruptOutcome):
            return last.outcome.interrupts
        return announced

    async def handle(self, event: core.Event) -> None:
        owner = getattr(event, "subagent_run_id", None)
        self.event_count += 1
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
                self._thread.has_whole_snapshots |= langgraph_server.is_graphs_state(event.snapshot)
                await self._state.replace(event.snapshot)
            case core.StateDeltaEvent():
                await self._state.patch(to_json(event.delta))
            case core.ActivitySnapshotEvent(message_id=id, activity_type=kind):
                await self._activities.put(id, kind, event.content, may_replace=event.replace is not False)
            case core.ActivityDeltaEvent(message_id=id, activity_type=kind):
                await self._activities.patch(id, kind, to_json(event.patch))
            case core.SubagentStartedEvent() | core.SubagentFinishedEvent() | core.SubagentErrorEvent():
                await self._subagents.show_event(event)
            case core.CustomEvent(value={"message_id": id}) if event.name == REJECTION_EVENT:
                await self._replace_messages([each for each in self._thread.messages if each["id"] != id])
            case core.CustomEvent(name=langgraph_server.INTERRUPT_EVENT):
                self._graphs_interrupts.append(langgraph_server.to_interrupt(event))
            case core.CustomEvent():
                await self._answer.add(Data(event.name[:NAME_CHARS] or "custom", event.value))
                self._answer.is_given = True  # some servers answer only with what a page draws
            case core.RunFinishedEvent() | core.RunErrorEvent():
                for message in self._thread.new_messages():
                    await self._subagents.show_message(message)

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
        new = self._thread.new_messages()
        calls = self.calls.match(calls_in(new))
        texts: dict[str, str] = {}
        for message in new:
            if message["role"] == "assistant" and is_own(message):
                texts[message["id"]] = message.get("content") or ""
            else:
                await self._show_beside_text(message)
            for call in (call for call in calls if call.message is message):
                if self.calls.ends_message(call):
                    await self._answer.set_texts(texts)
                await self.calls.follow(call)
        await self._answer.set_texts(texts)

    async def _show_beside_text(self, message: Json) -> None:
        """Show a snapshot's activity, reasoning or sub-agent's message, unless events have shown it."""
        if message["role"] == "activity":
            await self._activities.put(message["id"], message["activityType"], message["content"])
        elif not is_own(message):
            await self._subagents.show_message(message)
        elif message["role"] == "reasoning" and not self._answer.has_reasoning(message["content"]):
            await self._answer.add(Reasoning(message["content"]))
            if signature := message.get(SIGNATURE_FIELD):
                await self._answer.add(Reasoning("", provider_data={SIGNATURE_FIELD: signature}))
