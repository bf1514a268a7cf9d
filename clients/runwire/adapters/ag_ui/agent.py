"""The agent that hands each turn to an AG-UI server, and asks it again after tool calls and interrupts."""

from functools import partial
from typing import Any
from uuid import uuid4

from ag_ui import core

from runwire.adapters.ag_ui.answer import ShownAnswer
from runwire.adapters.ag_ui.event_relay import EventRelay
from runwire.adapters.ag_ui.events import finish_reason
from runwire.adapters.ag_ui.interrupts import answer_interrupts
from runwire.adapters.ag_ui.messages import to_ag_ui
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
    worker: Worker, url: str, *, max_chars: int | None = MAX_CHARS, name: str = "assistant", **options: Any
) -> None:
    """Offer the AG-UI server at `url` as an agent. `options` go to `worker.agent`.

    Each turn is a new AG-UI thread, so the server's own memory cannot bring back messages that were removed.
    The thread has the last `max_chars` characters of the history, or less if the server refuses that.
    `AG_UI_API_KEY`, if it is set, is sent as a bearer token. A failure of the server fails the turn, with a
    message that says what to do.
    """
    server = AgUiServer(url)
    fitter = HistoryFitter(max_chars)

    async def answer(turn: Turn) -> None:
        try:
            await fitter.ask(turn, _AgUiTurn(turn, server).answer)
        except OutOfTokens:
            await turn.cut_short()

    worker.agent(answer, name=name, **options)


class _AgUiTurn:
    """One turn's requests of a server."""

    def __init__(self, turn: Turn, server: AgUiServer) -> None:
        self._turn = turn
        self._server = server
        self._metadata = turn.metadata if isinstance(turn.metadata, dict) else {}
        self._answer = ShownAnswer(turn)
        self._state = SharedState(turn, self._answer, self._metadata.get("state"))
        self._was_refused = False

    async def answer(self, history: list[Message]) -> None:
        """Make requests on a new thread, until one ends with no tool call or interrupt to answer."""
        if self._was_refused:
            self._state.roll_back()
            await self._answer.retract()
        thread = AgUiThread(to_ag_ui(history))
        relay = EventRelay(
            self._turn, self._server, await self._turn.tools(), thread, self._answer, self._state
        )
        resume: list[Json] = []
        has_resumed = False
        count = partial(count_usage, self._turn)
        try:
            for _ in range(MAX_ROUNDS):
                last = await self._server.run(self._request(thread, relay, resume), relay.handle, count)
                if self._is_cut_short(last):
                    if not self._answer.text.strip():
                        raise OutOfTokens()
                    await self._state.save()
                    return await self._turn.cut_short()
                interrupts = await self._interrupts_after(last, relay)
                await self._state.save()
                if called_tools := await relay.calls.run_workers_calls():
                    self._answer.is_given = False  # the model has yet to answer the results
                resume = await answer_interrupts(self._turn, interrupts, relay.calls, self._answer)
                has_resumed |= bool(resume)
                if not (called_tools or resume):
                    return None
        except RequestRefused as refusal:
            # A new thread has the results of workers' tools, but the server would do its own work again.
            has_worked = has_resumed or relay.has_delegated or relay.calls.server_has_called
            refusal.may_repeat = not (has_worked or self._answer.text.strip())
            self._was_refused = True
            raise
        raise TurnFailed(f"The agent was still not done after {MAX_ROUNDS} rounds. Send again to go on.")

    def _request(self, thread: AgUiThread, relay: EventRelay, resume: list[Json]) -> Json:
        return {
            "threadId": thread.id,
            "runId": str(uuid4()),
            "protocolVersion": core.PROTOCOL_VERSION,
            "messages": thread.messages,
            "state": self._state.value,
            "tools": relay.calls.offered_tools,
            "context": self._metadata.get("context") or [],
            "forwardedProps": self._metadata.get("forwardedProps") or {},
        } | ({"resume": resume} if resume else {})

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
        if isinstance(last.outcome, core.RunFinishedInterruptOutcome):
            return last.outcome.interrupts
        answer = self._answer
        if not (answer.is_given or answer.text.strip() or self._state.has_changed or relay.calls.for_workers):
            if not last.result:
                raise self._server.no_answer()
            await answer.add(Data("ag-ui.result", last.result))
        return []
