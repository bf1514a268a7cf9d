"""For adapters: halting a turn for a person in such a way that another worker can go on with the answers.

The broker keeps a reported call past its worker only while it knows that the call is not running. So the
calls are first *held*, and none is started before the last answer is in.

A `resumable` agent may be tried again at any point. Any other can *pause*: it saves a checkpoint from which
a later attempt can go on, and is resumable until it ends the pause.
"""

import asyncio
from collections.abc import Collection, Mapping
from typing import Any

from runwire.agents.call import Call
from runwire.agents.turn import Turn
from runwire_protocol import operations as ops
from runwire_protocol.messages.bounds import HistoryBound
from runwire_protocol.state import Message


async def halt_for_approvals(asked: Mapping[Call, bool], waiting: list[Call]) -> None:
    """Ask about `asked`, for an agent that runs neither those nor `waiting` until all are answered.

    `asked` says of each call whether its approval is rememberable. Afterwards, the calls that have no
    `denial` may run.
    """
    calls = (*asked, *waiting)
    await hold(calls)
    await asyncio.gather(*(await_approval(call, rememberable=may) for call, may in asked.items()))
    await start(calls)


async def hold(calls: Collection[Call]) -> None:
    """Tell the broker that nothing of these calls is running, or will run before `start`."""
    await asyncio.gather(*(call._job.operations.execute(ops.HoldCall(call.id)) for call in calls))
    for call in calls:
        call._job.running_calls.discard(call.id)


async def await_approval(call: Call, *, data: Any = None, rememberable: bool = True) -> bool:
    """Ask whether a held call may run, or find the answer that an earlier attempt was waiting for."""
    return await call._await_approval(data, rememberable)


async def start(calls: Collection[Call]) -> None:
    """Start the held calls that are not denied. One that the broker has ended meanwhile gets a `denial`."""
    await asyncio.gather(*(call._start() for call in calls if call.denial is None))


async def pause(turn: Turn, checkpoint: Any) -> None:
    """Save a checkpoint from which a later attempt can go on. Until `end_pause`, the turn must only wait."""
    job = turn._job
    await job.operations.execute(ops.SaveCheckpoint(job.encode(checkpoint, "The checkpoint"), is_pause=True))
    job.is_paused = True


def adopt_pause(turn: Turn) -> None:
    """Note that this attempt goes on from the pause of an earlier one."""
    turn._job.is_paused = True


async def end_pause(turn: Turn, checkpoint: Any, calls: Collection[Call]) -> None:
    """Put an ordinary checkpoint in place of the pause's, and `start` the calls."""
    was_saved, turn._job.is_paused = turn._job.is_paused, False
    await asyncio.gather(turn._save_checkpoint(checkpoint, overwrites=was_saved), start(calls))


async def latest_messages(turn: Turn) -> list[Message]:
    """Read the transcript from the message that the turn answers, or earlier, with calls that are open."""
    return await turn._job.read_steered_transcript(HistoryBound(last=1))
