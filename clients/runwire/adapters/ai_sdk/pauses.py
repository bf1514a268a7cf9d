"""What happens between two requests of a turn: people approve calls, and screens run calls.

A route keeps nothing between requests, and once its response has ended it runs nothing. Just as long as that
is so, the agent's checkpoint has a `RoutePause`, from which any worker can go on. It is gone before the next
request, in which an approved call starts. So a call that may have started is never run again.
"""

import asyncio

import msgspec
from msgspec import Struct

from runwire.adapters.ai_sdk.answer import UiAnswer
from runwire.adapters.ai_sdk.calls import RouteCalls
from runwire.adapters.ai_sdk.chunks import picked
from runwire.adapters.formats.content import Json, results_of
from runwire.agents import halting
from runwire.agents.call import Call, hand_to_screen
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log

_FIELD = "ai_sdk_pause"
_NO_RESULT = "The route gave this call no result. It may or may not have taken effect."
_NOT_SHOWN = "The call was not run: its arguments are nested too deeply, or have too large a number."


class RoutePause(Struct, frozen=True):
    """A turn that waits for approvals or for screens."""

    turn: str
    last_read: str
    """The id of the last message of the history that the answer follows."""
    answer: UiAnswer
    calls: dict[str, ToolCall]
    """The open calls, by their effect keys."""


def adopt_pause(turn: Turn) -> RoutePause | None:
    """Return the pause in which an earlier attempt at this turn has lost its worker, if there is one."""
    saved = turn.checkpoint.get(_FIELD) if isinstance(turn.checkpoint, dict) else None
    if not (saved and saved["turn"] == _key_of(turn)):
        return None
    halting.adopt_pause(turn)
    return msgspec.convert(saved, RoutePause)


async def begin_pause(turn: Turn, calls: RouteCalls, answer: UiAnswer, last_read: str) -> bool:
    """At the end of a response, pause if any call waits for a person or a screen, and say whether one does.

    A provider's own call may get its result in a later response. One that the route may have begun to run
    gets an error, or the next request would have it run again.
    """
    left = [calls.part_of(id) for id in calls.reported.open]
    goes_on = any(_needs_approval(part) or _needs_screen(part) for part in left)
    for part in left:
        if _may_have_started(part) or not goes_on:
            await calls.finish(part, _NO_RESULT, is_error=True)
        elif isinstance(part["input"], dict) and not _is_shown(calls.reported.open[part["toolCallId"]]):
            await calls.finish(part, _NOT_SHOWN, is_error=True)
    if not goes_on:
        return False
    await halting.hold(calls.reported.open.values())
    pause = RoutePause(_key_of(turn), last_read, answer, calls.reported.by_key())
    try:
        await halting.pause(turn, {_FIELD: msgspec.to_builtins(pause)})
    except RunwireError as error:  # the pause then lasts only with this worker
        if error.code not in ("invalid", "too_large"):
            raise
        log.warning("state_not_kept", run=turn.run_id, agent=turn.agent, code=error.code)
    return True


async def find_calls(turn: Turn, calls: RouteCalls, pause: RoutePause) -> None:
    """Take over the calls of an earlier attempt's pause, with the results that screens have given since."""
    for key, reported in pause.calls.items():
        await calls.reported.add(reported, key)
    await halting.hold(calls.reported.open.values())
    results = {
        result.call_id: each for each in await halting.latest_messages(turn) for result in results_of(each)
    }
    for id, call in list(calls.reported.open.items()):
        if call.id in results and _needs_screen(calls.part_of(id)):
            calls.take_screens_result(id, results[call.id])


async def end_pause(turn: Turn, calls: RouteCalls) -> None:
    """Wait for all the approvals and screens at once, and put what comes of them in the answer."""
    open_calls = calls.reported.open
    asked = [id for id in open_calls if _needs_approval(calls.part_of(id))]
    on_screen = [id for id in open_calls if _needs_screen(calls.part_of(id))]
    await asyncio.gather(
        *(_ask(open_calls[id], calls.part_of(id)) for id in asked),
        *(_run_on_screen(calls, id) for id in on_screen),
    )
    await halting.end_pause(turn, None, open_calls.values())
    for id, call in list(open_calls.items()):
        part = calls.part_of(id)
        if id in asked:
            part["state"] = "approval-responded"
            part["approval"] |= (
                {"approved": False, "reason": call.denial} if call.denial else {"approved": True}
            )
        elif call.denial:
            calls.set_outcome(part, call.denial, is_error=True)
        if call.denial:
            del open_calls[id]


def _is_shown(call: Call) -> bool:
    """Whether the run has a call's arguments. In place of what it cannot store, it has an error's text."""
    return isinstance(call.arguments, dict)


def _may_have_started(part: Json) -> bool:
    return bool(part.get("preliminary") or part["state"] == "approval-responded")


def _needs_approval(part: Json) -> bool:
    return bool(part["state"] == "approval-requested")


def _needs_screen(part: Json) -> bool:
    return not (_needs_approval(part) or part.get("providerExecuted") or _may_have_started(part))


async def _ask(call: Call, part: Json) -> None:
    """An approval is never remembered, since the route may decide call by call whether it needs one."""
    data = picked(part["approval"], "requestReason", "descriptor")
    await halting.await_approval(call, data=data or None, rememberable=False)


async def _run_on_screen(calls: RouteCalls, id: str) -> None:
    calls.take_screens_result(id, await hand_to_screen(calls.reported.open[id]))


def _key_of(turn: Turn) -> str:
    """Tells a turn from all others, also from those of a run that its own was forked from."""
    return f"{turn.run_info.key} {turn.id}"
