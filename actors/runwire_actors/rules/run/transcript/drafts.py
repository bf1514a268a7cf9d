"""Drafts of tool calls: the arguments that a model is still writing, which views show until the call is made.

A draft is only for show, so nothing about it is refused. What does not fit in a snapshot is counted, and not
kept. It is stored as a series of small records, so that a piece costs the same however long the draft is.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from runwire_actors.records.types import DraftRecord, TurnRecord
from runwire_actors.rules.run.state.indexes import DRAFTS_OF_CALL, DRAFTS_OF_TURN
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol import events as e
from runwire_protocol.content.parts import ToolCall
from runwire_protocol.operations import WriteArguments
from runwire_protocol.state import CallDraft

RECORD_CHARS = 1000
"""A record that has this much of a draft's text gets no more."""


def write(run: LoadedRun, turn: TurnRecord, written: WriteArguments) -> None:
    """Add a piece to the draft of one of a turn's calls, or start that draft."""
    if turn.silent:
        return
    records = list(run.find(DRAFTS_OF_CALL, (turn.id, written.provider_id)))
    if records:
        draft = run.replica.call_drafts[records[-1].stretch.id]
    elif run.window.room > 0 and len(run.replica.call_drafts) < run.limits.max_round_calls:
        draft = CallDraft(run.mint("c"), turn.id, written.provider_id, written.name)
    else:
        return
    room = 0 if draft.dropped_chars else min(run.limits.inline_bytes - len(draft.text), run.window.room // 8)
    text = written.text[: max(room, 0)]
    piece = replace(draft, text=text, dropped_chars=len(written.text) - len(text))
    show(run, piece)

    if records and (len(records[-1].stretch.text) < RECORD_CHARS or not text):
        record = records[-1]
        dropped_chars = record.stretch.dropped_chars + piece.dropped_chars
        record.stretch = replace(piece, text=record.stretch.text + text, dropped_chars=dropped_chars)
        run.save(record)
    else:
        run.save(DraftRecord(id=run.mint("d"), stretch=piece))


def show(run: LoadedRun, piece: CallDraft) -> None:
    """Show views one more piece of a draft."""
    if piece.id in run.replica.call_drafts:
        run.emit(e.ArgumentsAppended(piece.id, piece.text, piece.dropped_chars))
    else:
        run.emit(e.CallDrafted(piece))


def with_ids(run: LoadedRun, turn: TurnRecord, calls: Iterable[ToolCall]) -> tuple[ToolCall, ...]:
    """Give each call the id of its draft, so that a screen shows the two as one, or else a new id."""
    ids: dict[str | None, str] = {
        record.stretch.provider_id: record.stretch.id for record in run.find(DRAFTS_OF_TURN, turn.id)
    }
    return tuple(
        replace(call, id=ids.pop(call.provider_id, None) or run.mint("c"), dropped_chars=0) for call in calls
    )


def end_all(run: LoadedRun, turn: TurnRecord) -> None:
    _end(run, run.find(DRAFTS_OF_TURN, turn.id))


def end_one(run: LoadedRun, turn: TurnRecord, provider_id: str | None) -> None:
    _end(run, run.find(DRAFTS_OF_CALL, (turn.id, provider_id)))


def _end(run: LoadedRun, records: Iterable[DraftRecord]) -> None:
    for record in list(records):
        run.drop(record)
        if record.stretch.id in run.replica.call_drafts:
            run.emit(e.DraftEnded(record.stretch.id))
