"""Makes what history processors and compaction do to a history last, by keeping it in the checkpoint.

The checkpoint says how to make the agent's history from the transcript's: which stretches of it stay, and
which messages, such as a summary, are new. It holds only for the very messages that it was made from. So
after a delete, or when less is sent to a model, the processors get the transcript and start again.
"""

from contextlib import suppress
from typing import Any

import msgspec
from pydantic_ai import messages as m

from runwire.adapters.formats.content import Json
from runwire.adapters.pydantic_ai.records import digest_of, dump, load
from runwire.agents.turn import Turn
from runwire_protocol.limits import MIB

MAX_REWRITE_BYTES = MIB // 4
"""A larger rewrite is not stored. A processor that changes every message would store the chat each turn."""


class _Rewrite(msgspec.Struct, frozen=True, tag="pydantic_ai_rewrite"):
    """What stands for the first `count` messages, whose digest is `digest`."""

    count: int
    digest: str
    pieces: list[tuple[int, int] | Json]
    """The start and the end of each stretch that stays, and each new message."""


def rewritten(history: list[m.ModelMessage], checkpoint: Any) -> list[m.ModelMessage]:
    """Give the history as the agent last left it, followed by what has been added since."""
    with suppress(ValueError):  # no rewrite is stored, or this version of pydantic-ai cannot read it
        rewrite = msgspec.convert(checkpoint, _Rewrite)
        if rewrite.digest == digest_of(dump(history[: rewrite.count])):
            stretches = (
                load([piece]) if isinstance(piece, dict) else history[slice(*piece)]
                for piece in rewrite.pieces
            )
            return [message for stretch in stretches for message in stretch] + history[rewrite.count :]
    return history


async def save_rewrite(turn: Turn, history: list[m.ModelMessage], left: list[m.ModelMessage]) -> None:
    """Store how to make `left`, the history that the agent has at the end of its run, from `history`."""
    history, left = _through_last_response(history), _through_last_response(left)
    if _is_anothers(turn.checkpoint) or left == rewritten(history, turn.checkpoint):
        return
    dumped = dump(history)
    rewrite = _Rewrite(len(history), digest_of(dumped), _pieces(dumped, dump(left)))
    if len(msgspec.json.encode(rewrite)) <= MAX_REWRITE_BYTES:
        await turn.save_checkpoint(msgspec.to_builtins(rewrite))


def _is_anothers(checkpoint: Any) -> bool:
    """Whether the user's own code keeps something in the checkpoint, which must not be overwritten."""
    is_rewrite = isinstance(checkpoint, dict) and checkpoint.get("type") == _Rewrite.__struct_config__.tag
    return checkpoint is not None and not is_rewrite


def _through_last_response(history: list[m.ModelMessage]) -> list[m.ModelMessage]:
    """Join neighbouring requests as the next run will, and leave out the last, which its prompt will join."""
    joined = m.repair_messages(history)
    while joined and isinstance(joined[-1], m.ModelRequest):
        joined.pop()
    return joined


def _pieces(history: list[Json], left: list[Json]) -> list[tuple[int, int] | Json]:
    positions = {digest_of(message): position for position, message in enumerate(history)}
    pieces: list[tuple[int, int] | Json] = []
    for message in left:
        position = positions.get(digest_of(message))
        if position is None:
            pieces.append(message)
        elif pieces and isinstance(last := pieces[-1], tuple) and last[1] == position:
            pieces[-1] = last[0], position + 1
        else:
            pieces.append((position, position + 1))
    return pieces
