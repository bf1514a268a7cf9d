"""Effect keys: how a new attempt of a job finds the calls, questions and children of earlier attempts.

Those are a job's *effects*: doing one twice would run a tool or ask a person twice. An agent may give each
effect a key, and an attempt that comes to the same key again gets the effect that is already there.
"""

from collections.abc import Callable
from typing import Literal

from runwire_actors.records.types import EffectKeyRecord, JobRecord
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript import streaming

EffectKind = Literal["round", "call", "approval", "question", "child"]


def make_once(
    run: LoadedRun, job: JobRecord, kind: EffectKind, effect_key: str | None, make: Callable[[], str]
) -> str:
    """Call `make` and give the id of what it made, unless the job already has an effect with this key.

    When a later attempt first finds a round or a question again, the turn's streaming message is discarded.
    It repeats what the earlier attempt wrote before that round or question, which is in the transcript
    already.
    """
    record_id = _record_id(job, kind, effect_key)
    turn = run.turn_of(job)
    if effect_key is not None and record_id in run.effect_keys:
        found = run.effect_keys[record_id]
        if found.attempt < job.attempt and kind != "child":
            found.attempt = job.attempt
            run.save(found)
            streaming.discard(run, turn)
        return found.made
    made = make()
    turn.had_effects = True
    run.save(turn)
    if effect_key is not None:
        job.has_effect_keys = True
        run.save(EffectKeyRecord(id=record_id, job=job.id, made=made, attempt=job.attempt))
    return made


def forget(run: LoadedRun, job: JobRecord, kind: EffectKind, effect_key: str) -> None:
    """Free a key, so that its next use makes a new effect."""
    if record := run.effect_keys.get(_record_id(job, kind, effect_key)):
        run.drop(record)


def _record_id(job: JobRecord, kind: EffectKind, effect_key: str | None) -> str:
    return f"{job.id} {kind} {effect_key}"
