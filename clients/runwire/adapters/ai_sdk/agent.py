"""The agent that hands each turn to an AI SDK route, and asks it again after approvals and screens' tools."""

from typing import Any
from uuid import uuid4

from runwire.adapters.ai_sdk import pauses
from runwire.adapters.ai_sdk.answer import UiAnswer
from runwire.adapters.ai_sdk.history import to_ui_messages
from runwire.adapters.ai_sdk.relay import ChunkRelay
from runwire.adapters.ai_sdk.route import AiSdkRoute
from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.fitting.fitter import MAX_CHARS, HistoryFitter
from runwire.adapters.fitting.refusals import OutOfTokens, RequestRefused
from runwire.adapters.formats.content import Json
from runwire.adapters.upstream import MAX_ROUNDS
from runwire.agents import halting
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire_protocol.errors import TurnFailed
from runwire_protocol.state import Message

_OWN_FIELDS = ("id", "messages", "message", "messageId", "trigger")
"""The fields of a body that say which chat this is and what it holds. A sender cannot set them."""


def offer(
    worker: Worker,
    url: str,
    *,
    caller_audience: str | None = None,
    max_chars: int | None = MAX_CHARS,
    name: str = "assistant",
    **options: Any,
) -> None:
    """Offer the AI SDK route at `url` as an agent. `options` go to `worker.agent`.

    The route gets what `useChat` would post: the last `max_chars` characters of the history, or less if it
    refuses that, and the send's `metadata` as more fields of the body. `AI_SDK_API_KEY`, if it is set, is
    sent as a bearer token. With a `caller_audience`, each request has a caller token for that audience.
    """
    route = AiSdkRoute(url, caller_audience=caller_audience, silence_s=options.get("silence_s"))
    fitter = HistoryFitter(max_chars)

    async def answer(turn: Turn) -> None:
        try:
            await fitter.ask(turn, _RouteTurn(turn, route).answer)
        except OutOfTokens:
            await turn.cut_short()

    worker.agent(answer, name=name, **options)


class _RouteTurn:
    """One attempt's requests of a route."""

    def __init__(self, turn: Turn, route: AiSdkRoute) -> None:
        self._turn = turn
        self._route = route
        self._pause = pauses.adopt_pause(turn)
        self._was_refused = False

    async def answer(self, history: list[Message]) -> None:
        """Make requests until one ends with no call that waits, or go on from an earlier attempt's pause."""
        turn, pause = self._turn, self._pause
        if self._was_refused:
            await turn.retract()
        relay = ChunkRelay(turn, pause.answer if pause else UiAnswer(uuid4().hex))
        if pause:
            history = history[: [message.id for message in history].index(pause.last_read) + 1]
            await pauses.find_calls(turn, relay.calls, pause)
            await pauses.end_pause(turn, relay.calls)
            await relay.show_unsealed()
        messages = to_ui_messages(history)
        try:
            for _ in range(MAX_ROUNDS):
                if not await self._respond(messages, relay):
                    return
                if not await pauses.begin_pause(turn, relay.calls, relay.answer, history[-1].id):
                    return
                await pauses.end_pause(turn, relay.calls)
        except RequestRefused as refusal:
            await relay.end_response()
            refusal.may_repeat = not (relay.calls.has_called or any(map(_is_content, relay.answer.parts)))
            self._was_refused = True
            raise
        raise TurnFailed(f"The agent was still not done after {MAX_ROUNDS} rounds. Send again to go on.")

    async def _respond(self, messages: list[Json], relay: ChunkRelay) -> bool:
        """Show one response, and return whether it was whole. If a token limit cut it, it runs no call."""
        answer = relay.answer
        reason = await self._route.respond(self._turn, self._request(messages, answer), relay.handle)
        await relay.end_response()
        if shortfall_of(reason) == "length":
            if not any(map(_is_content, answer.parts)):
                raise OutOfTokens()
            await halting.hold(relay.calls.reported.open.values())
            await self._turn.cut_short()
            return False
        self._route.check_finish(reason)
        if relay.calls.drafts or reason == "interrupted":
            raise self._route.cut_off()
        shown = [part for part in answer.parts if not (self._turn.silent and "toolCallId" in part)]
        if not any(_is_content(part) or part["type"].startswith("data-") for part in shown):
            raise self._route.no_answer()
        return True

    def _request(self, messages: list[Json], answer: UiAnswer) -> Json:
        turn = self._turn
        metadata = turn.metadata if isinstance(turn.metadata, dict) else {}
        body = {name: value for name, value in metadata.items() if name not in _OWN_FIELDS}
        # A route may store the chat under its id, and a silent turn is no part of the chat.
        id = f"{turn.run_info.key}-{turn.id}" if turn.silent else turn.run_info.key
        body |= {"id": id, "messages": messages, "trigger": "submit-message"}
        if answer.parts:
            body |= {"messages": [*messages, answer.to_message()], "messageId": answer.id}
        return body


def _is_content(part: Json) -> bool:
    """Whether a part is text, a file or a call."""
    return (
        bool(part["text"].strip())
        if part["type"] == "text"
        else part["type"] == "file" or "toolCallId" in part
    )
