"""`Data` parts with an id, each of which replaces the turn's earlier part with that id, in place.

Only the latest value is stored. While its message streams, the value has a record of its own, and the deltas
hold only its place. Once the message is finished, as by a round of tool calls, the message is stored again.
"""

from typing import NamedTuple

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import PlacedMessage, WholeMessage
from runwire_actors.records.types import LiveData, MessagePlace, TurnRecord
from runwire_actors.rules.run.state.indexes import LIVE_DATA_OF_TURN
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.state.shortened_parts import shorten
from runwire_actors.rules.run.state.window import MIN_ALLOWANCE_BYTES
from runwire_actors.rules.run.transcript import messages, streaming
from runwire_protocol.content.parts import Data
from runwire_protocol.events import DataReplaced
from runwire_protocol.operations import AddPart
from runwire_protocol.replicas.apply import with_data
from runwire_protocol.wire import pack

MESSAGE_SHARE = 2
"""Replaced values let views' copy of a finished message grow to one part in this many of a snapshot."""


class FinishedMessage(NamedTuple):
    """Both stored forms of a finished message."""

    place: PlacedMessage
    whole: WholeMessage


def _record_id(turn_id: str, part: Data) -> str:
    return f"{turn_id} {part.id}"


def finished_holder(run: LoadedRun, turn_id: str, part: Data) -> MessagePlace | None:
    """The finished message that has the part which `part` replaces, if a finished one does."""
    earlier = None if part.id is None else run.live_data.get(_record_id(turn_id, part))
    return earlier.message if earlier and earlier.message.id not in run.replica.tails else None


async def read_finished(store: RunStore, holder: MessagePlace) -> FinishedMessage:
    place: PlacedMessage = await store.get(keys.place(holder.ordinal), PlacedMessage)
    whole = place.has_whole and await store.get(keys.whole(holder.id), WholeMessage)
    return FinishedMessage(place, whole or WholeMessage(place.message, {}))


def put(run: LoadedRun, turn: TurnRecord, part: Data, finished: dict[str, FinishedMessage]) -> None:
    """Add a part that has an id, or replace the earlier one. `finished` has the messages that were read."""
    buffer = run.buffers.get(turn.id)
    holder = finished_holder(run, turn.id, part)
    if buffer and part.id in buffer.data_positions:
        _replace_in_streaming(run, turn, part)
    elif holder and holder.id in finished:
        finished[holder.id] = _replace_in_finished(run, holder, finished[holder.id], part)
    else:
        _add(run, turn, part)


def _add(run: LoadedRun, turn: TurnRecord, part: Data) -> None:
    run.window.check_room("part")
    count = len(run.find(LIVE_DATA_OF_TURN, turn.id)) + 1
    run.limits.check_count("parts with an id in one turn", count, "max_message_parts")
    streaming.append(run, turn, AddPart(part), stored_as=AddPart(Data(part.name, None, part.id)))
    assert turn.open_message
    run.put(keys.live_data(turn.id, run.buffers[turn.id].data_positions[str(part.id)]), part)
    if not turn.silent:
        holder = MessagePlace(turn.open_message.id, turn.open_message.ordinal)
        record = run.live_data.get(_record_id(turn.id, part))
        number = record.number if record else 0
        run.save(LiveData(id=_record_id(turn.id, part), number=number, turn=turn.id, message=holder))


def _replace_in_streaming(run: LoadedRun, turn: TurnRecord, part: Data) -> None:
    buffer = run.buffers[turn.id]
    position = buffer.data_positions[str(part.id)]
    run.check_size("The answer", buffer.size_bytes + _growth(run, turn, part))
    run.put(keys.live_data(turn.id, position), part)
    replace_in_buffer(run, turn, part)


def _growth(run: LoadedRun, turn: TurnRecord, part: Data) -> int:
    buffer = run.buffers[turn.id]
    return messages.size_of(part) - messages.size_of(buffer.closed_parts[buffer.data_positions[str(part.id)]])


def replace_in_buffer(run: LoadedRun, turn: TurnRecord, part: Data) -> None:
    """Put a value that is already stored in the turn's buffer, and show it to views."""
    assert turn.open_message
    buffer = run.buffers[turn.id]
    buffer.size_bytes += _growth(run, turn, part)
    buffer.closed_parts[buffer.data_positions[str(part.id)]] = part
    if not turn.silent:
        run.emit(DataReplaced(turn.open_message.id, _shortened(run, part)))


def _replace_in_finished(
    run: LoadedRun, holder: MessagePlace, old: FinishedMessage, part: Data
) -> FinishedMessage:
    whole = replace(old.whole, message=with_data(old.whole.message, part))
    run.check_size("The answer", len(pack(whole)))
    # The window leaves older messages no room of their own, so this one's size must bound the value.
    room = run.limits.snapshot_bytes // MESSAGE_SHARE - len(pack(old.place.message))
    shown = _shortened(run, part, max(MIN_ALLOWANCE_BYTES, room // 4))
    place = PlacedMessage(with_data(old.place.message, shown), old.place.has_whole or shown != part)
    run.put(keys.place(holder.ordinal), place)
    if place.has_whole:
        run.put(keys.whole(holder.id), whole)
    run.emit(DataReplaced(holder.id, shown))
    return FinishedMessage(place, whole)


def _shortened(run: LoadedRun, part: Data, max_bytes: int | None = None) -> Data:
    allowance = run.window.allowance()
    shown = shorten(part, min(allowance, max_bytes or allowance))
    assert isinstance(shown, Data)
    return shown


def forget(run: LoadedRun, turn: TurnRecord) -> None:
    """Drop the records of a turn that has ended. No later turn replaces its parts."""
    for data in list(run.find(LIVE_DATA_OF_TURN, turn.id)):
        run.drop(data)
