"""The agent that hands each turn to an AG-UI server, and asks it again after tool calls and interrupts."""

from functools import partial
from typing import Any
from uuid import uuid4

from ag_ui import core

from runwire.adapters.ag_ui.answer import ShownAnswer
from runwire.adapters.ag_ui.event_relay import EventRelay
from runwire.adapters.ag_ui.events import finish_reason
from runwire.adapters.ag_ui.interrupts import OpenInterrupts
from runwire.adapters.ag_ui.memory import AgUiMemory
from runwire.adapters.ag_ui.messages import to_context
from runwire.adapters.ag_ui.older_versions import older_request
from runwire.adapters.ag_ui.server import AgUiServer, LastEvent
from runwire.adapters.ag_ui.state import SharedState
from runwire.adapters.ag_ui.thread import AgUiThread
from runwire.adapters.ag_ui.usage import count_usage
from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.fitting.fitter import MAX_CHARS, HistoryFitter
from runwire.adapters.fitting.refusals import OutOfTokens, RequestRefused
from runwire.adapters.formats.content import Json
from runwire.adapters.upstream import MAX_ROUNDS
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire_protocol.content.parts import Data
from runwire_protocol.errors import TurnFailed
from runwire_protocol.state import Message


def offer(
    worker: Worker,
    url: str,
    *,
    keep_thread: bool = False,
    max_chars: int | None = MAX_CHARS,
    caller_audience: str | None = None,
    name: str = "assistant",
    **options: Any,
) -> None:
    """Offer the AG-UI server at `url` as an agent. `options` go to `worker.agent`.

    Each turn is a new AG-UI thread, so the server's own memory cannot bring back messages that were removed.
    With `keep_thread`, a run's turns share one until its transcript is cut or forked. A request has the last
    `max_chars` characters of the history, or less if the server refuses that. It offers the worker's tools,
    and the sender's unless `client_tools` is False.

    `AG_UI_API_KEY`, if it is set, is sent as a bearer token. With a `caller_audience`, each request has a
    caller token for that audience. A failure of the server fails the turn, with a message that says what to
    do.
    """
    server = AgUiServer(url, caller_audience=caller_audience, silence_s=options.get("silence_s"))
    fitter = HistoryFitter(max_chars)

    async def answer(turn: Turn) -> None:
        try:
            await fitter.ask(turn, _AgUiTurn(turn, server, AgUiMemory(turn, keep_thread=keep_thread)).answer)
        except OutOfTokens:
            await turn.cut_short()

    options.setdefault("client_tools", True)
    worker.agent(answer, name=name, **options)


class _AgUiTurn:
    """One turn's requests of a server."""

    def __init__(self, turn: Turn, server: AgUiServer, memory: AgUiMemory) -> None:
        self._turn = turn
        self._server = server
        self._memory = memory
        self._metadata = turn.metadata if isinstance(turn.metadata, dict) else {}
        self._answer = ShownAnswer(turn)
        self._state = SharedState(memory, self._answer, self._metadata.get("state"))
        self._was_refused = False
        self._has_resumed = False

    async def answer(self, history: list[Message]) -> None:
        """Make requests on one thread, until one ends with no tool call or interrupt to answer."""
        if self._was_refused:
            self._state.roll_back()
            await self._answer.retract()
        thread = await self._memory.take_thread(history)
        relay = EventRelay(
            self._turn, self._server, await self._turn.tools(), thread, self._answer, self._state
        )
        try:
            is_thread_whole = await self._run_rounds(thread, relay)
        except RequestRefused as refusal:
            # A new thread has the results of workers' tools, but the server would do its own work again.
            has_worked = self._has_resumed or relay.has_delegated or relay.calls.server_has_called
            refusal.may_repeat = not (has_worked or self._answer.text.strip())
            self._was_refused = True
            raise
        if is_thread_whole:
            relay.calls.close_in_thread()
            await self._memory.keep_thread(thread, history)

    async def _run_rounds(self, thread: AgUiThread, relay: EventRelay) -> bool:
        """Make the requests, and return whether the server has ended the last one in order."""
        answers: Json = {}
        for _ in range(MAX_ROUNDS):
            last = await self._post(self._request(thread, relay) | answers, relay)
            if self._is_cut_short(last):
                if not self._answer.text.strip():
                    raise OutOfTokens()
                await self._state.save()
                await self._turn.cut_short()
                return isinstance(last, core.RunFinishedEvent) and not relay.calls.open
            interrupts = OpenInterrupts(await self._interrupts_after(last, relay), relay.calls)
            await self._state.save()
            if called_tools := await relay.calls.run_workers_calls(interrupts.waiting_call_ids):
                self._answer.is_given = False  # the model has yet to answer the results
            answers = await interrupts.ask(self._turn, self._answer, self._metadata.get("forwardedProps"))
            if answers:  # a server may act on those, and have no more to say
                self._has_resumed = self._answer.is_given = True
            if not (called_tools or answers):
                return True
        raise TurnFailed(f"The agent was still not done after {MAX_ROUNDS} rounds. Send again to go on.")

    def _request(self, thread: AgUiThread, relay: EventRelay) -> Json:
        context = self._metadata.get("context") or []
        return {
            "threadId": thread.id,
            "runId": str(uuid4()),
            "protocolVersion": core.PROTOCOL_VERSION,
            "messages": thread.to_send(),
            "state": self._state.value,
            "tools": relay.calls.offered_tools,
            "context": context + to_context(self._turn.data) if isinstance(context, list) else context,
            "forwardedProps": self._metadata.get("forwardedProps") or {},
        }

    async def _post(self, request: Json, relay: EventRelay) -> LastEvent:
        """Make a request. If it is refused before any event, the server may be one of AG-UI 0.x."""
        count = partial(count_usage, self._turn)
        earlier_events = relay.event_count
        try:
            return await self._server.respond(self._turn, request, relay.handle, count)
        except RequestRefused as refusal:
            if relay.event_count > earlier_events or refusal.cause in ("length", "unknown"):
                raise
        return await self._server.respond(self._turn, older_request(request), relay.handle, count)

    def _is_cut_short(self, last: LastEvent) -> bool:
        """Whether a token limit ended the response. Some servers report that as an error after the text."""
        if isinstance(last, core.RunErrorEvent):
            return shortfall_of(last.code) == "length" and bool(self._answer.text.strip())
        return shortfall_of(finish_reason(last)) == "length"

    async def _interrupts_after(self, last: LastEvent, relay: EventRelay) -> list[core.Interrupt]:
        """Return the interrupts that a response ended with. Raise `TurnFailed` unless it was whole."""
        if isinstance(last, core.RunErrorEvent):
            code = {"code": last.code} if last.code else {}
            raise self._server.failed({"message": last.message, **code})
        self._server.check_finish(finish_reason(last))
        if isinstance(last.outcome, core.RunFinishedCancelledOutcome) or relay.calls.is_any_unfinished:
            raise self._server.cut_off()
        if interrupts := relay.take_interrupts(last):
            return interrupts
        answer = self._answer
        if not (answer.is_given or answer.text.strip() or self._state.has_changed or relay.calls.for_workers):
            if not last.result:
                raise self._server.no_answer()
            await answer.add(Data("ag-ui.result", last.result))
        return []
