"""An agent's annotations of its own answer, such as the name of its model."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from runwire_actors.records.types import MessagePlace, TurnRecord
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript import changed_details
from runwire_protocol.content.labels import merged_annotations
from runwire_protocol.errors import RunwireError
from runwire_protocol.wire import pack


def annotate(run: LoadedRun, turn: TurnRecord, changes: Mapping[str, Any]) -> None:
    """Change the annotations of a turn's streaming message, and those that its later messages start with."""
    for_later = merged_annotations(turn.annotations, changes)
    if turn.open_message:
        _change(run, MessagePlace(turn.open_message.id, turn.open_message.ordinal), changes)
    else:
        unused = {**turn.unused_annotations, **changes}
        run.limits.check_size("The annotations", len(pack(unused)), "inline_bytes")
        turn.unused_annotations = unused
    turn.annotations = for_later


def use_last(run: LoadedRun, turn: TurnRecord) -> None:
    """At a turn's end, give its last message the changes that came too late for it, if they still fit."""
    if turn.unused_annotations and turn.last_message:
        with suppress(RunwireError):
            _change(run, turn.last_message, turn.unused_annotations)
    turn.annotations = turn.unused_annotations = {}


def _change(run: LoadedRun, message: MessagePlace, changes: Mapping[str, Any]) -> None:
    if message.id in run.replica.messages:  # a silent turn's message never is
        old = run.replica.message(message.id).annotations
        changed_details.set_annotations(run, message, merged_annotations(old, changes))
