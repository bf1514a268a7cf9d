"""Cutting the transcript back to a point, as an edit, a regenerate and the choice of a version all do.

A cut undoes all that followed: later messages, checkpoints and summaries, the children spawned since and
their reports, and asides. What it takes out of the transcript is kept as a version.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import MessageIndex, Prompt
from runwire_actors.records.paths import Version, covers, gap_after, ordinal_after, point_of
from runwire_actors.rules.run.jobs import children
from runwire_actors.rules.run.state.details import without_details
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.open_rounds import is_answerable
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.state.stored_transcript import StoredMessage, StoredTranscript
from runwire_actors.rules.run.sub_agents import asides, reports
from runwire_actors.rules.run.transcript import changed_details, messages, pending, versions
from runwire_actors.rules.run.turns import exchanges
from runwire_protocol.events import TranscriptCut
from runwire_protocol.state import TERMINAL_STATES, Message


class CutFacts(Struct, frozen=True):
    """What a rule must know from the store to cut the transcript back."""

    swap: versions.Swap
    first_cut: str | None
    """The id of the first message that is cut, if any is."""
    recent: Sequence[StoredMessage]
    """The last messages of the transcript as it will be, which views get in place of those that they have."""
    versions_ahead: int
    cut_sends: Sequence[Message]
    """In a tree of runs: the people's messages that are cut, without their parts."""
    cut_reports: Sequence[tuple[int, Message, Prompt]]
    """The reports that are cut although their children were spawned before, with ordinals and prompts."""
    returning_asides: Sequence[Message]
    """In a child: the people's messages in the incoming version, which the parent is to show again."""


def finished_part(store: RunStore) -> StoredTranscript:
    """A reader of the transcript without its streaming messages, which any cut discards."""
    turns = store.run.turns.values()
    return store.transcript.without(
        turn.open_message.ordinal for turn in turns if turn.open_message and not turn.silent
    )


async def read(store: RunStore, point: int, incoming: Version | None = None) -> CutFacts:
    """Read what it takes to end the transcript at `point`, and to go on with any `incoming` version."""
    run = store.run
    transcript = finished_part(store)
    swap = await versions.read_swap(
        transcript,
        point,
        keep_end=not await _is_unfinished_answer(run, transcript, point),
        max_kept=run.limits.max_versions - 1,
        incoming=incoming,
    )
    afterwards = transcript.along(swap.incoming_spans, after=swap.point)
    first_cut = await anext(store.transcript.messages(point + 1), None)
    in_tree = run.parent or run.head.spawned  # elsewhere no other run can depend on a message
    cut_sends, cut_reports = await _read_ties(store, swap.point) if in_tree else ([], [])
    return CutFacts(
        swap,
        first_cut.message.id if first_cut else None,
        await afterwards.recent(run.limits, run.window.room_for_kept),
        await afterwards.versions_ahead() if incoming else len(swap.regrouping.new),
        cut_sends,
        cut_reports,
        await _read_asides(transcript.along(incoming.spans)) if incoming and run.parent else (),
    )


async def _is_unfinished_answer(run: LoadedRun, transcript: StoredTranscript, point: int) -> bool:
    """Whether only an unfinished answer follows a point: one of an exchange in which no turn has ended."""
    turns = run.replica.turns
    if not run.busy or any(turn.state in TERMINAL_STATES for turn in turns.values()):
        return False
    async for later in transcript.messages(point + 1):
        if later.message.turn_id not in turns:
            return False
    return True


async def _read_ties(store: RunStore, point: int) -> tuple[list[Message], list[tuple[int, Message, Prompt]]]:
    """Read the messages after a point that other runs of the tree have a part in: people's, and reports."""
    cut_sends = []
    cut_reports = []
    async for ordinal, message, _ in store.transcript.messages(point + 1):
        if message.role == "user":
            cut_sends.append(replace(message, parts=()))
        elif message.role == "context":
            prompt = (await store.get(keys.index(message.id), MessageIndex)).prompt
            if prompt and _was_spawned_by(prompt, point):
                cut_reports.append((ordinal, await store.whole_message(message.id) or message, prompt))
    return cut_sends, cut_reports


async def _read_asides(path: StoredTranscript) -> list[Message]:
    """Read the messages that people have sent to a child. Its task is none: the broker made that one's id."""
    return [
        await path.whole_of(stored)
        async for stored in path.messages()
        if is_answerable(stored.message) and "~" not in stored.message.id
    ]


def _was_spawned_by(report: Prompt, point: int) -> bool:
    """Whether a report's child was spawned in a gap that is not after `point`."""
    return report.spawned_before(ordinal_after(point - 1))


def cut_back(run: LoadedRun, cut: CutFacts) -> None:
    """Supersede the run's work, and cut the transcript back, with all that came of what is cut."""
    point = cut.swap.point
    was_on_task = run.on_task
    for sent in reversed(cut.cut_sends):
        if sent.to_run_id:
            asides.tell_child_of_cut(run, sent)
        else:
            asides.tell_parent_of_removal(run, sent.id)
    for aside in cut.returning_asides:
        asides.tell_parent_of_send(run, without_details(aside))
    children.disown(run, lambda report: not _was_spawned_by(report, point))
    answered = run.exchange.answered if run.exchange else []
    exchanges.invalidate(run, exchanges.SUPERSEDED, keep_text=False)
    versions.apply_swap(run, cut.swap)
    _show(run, cut, superseded={id for id, ordinal in answered if gap_after(ordinal) <= point})
    if cut.first_cut or cut.swap.incoming:
        run.log("transcript_changed", run.author, message_id=cut.first_cut)
    run.versions_ahead = cut.versions_ahead
    if cut.swap.incoming:
        _drop_copied_reports(run, cut.swap.incoming)
    else:
        _queue_reports_again(run, cut, was_on_task=was_on_task)


def _queue_reports_again(run: LoadedRun, cut: CutFacts, *, was_on_task: bool) -> None:
    """Queue a copy of each report that an edit has cut without cutting its cause.

    One whose answer was for this run's parent is left out if the task is over: the parent has had that
    answer.
    """
    for ordinal, report, prompt in cut.cut_reports:
        if was_on_task or not prompt.for_parent:
            reports.queue_report(run, report, prompt, copy_of=ordinal)


def _drop_copied_reports(run: LoadedRun, incoming: Version) -> None:
    """Discard the queued copies of the reports that a version brings back, so that none is answered twice."""
    for entry in list(run.entries.values()):
        if entry.copy_of is not None and covers(incoming.spans, point_of(entry.copy_of)):
            pending.discard(run, entry)


def _show(run: LoadedRun, cut: CutFacts, superseded: set[str]) -> None:
    """Tell views of a cut. The messages `superseded` stay, and got their ending after `cut` was read."""
    first_added = ordinal_after(cut.swap.point)
    kept = [
        replace(message, ending=exchanges.SUPERSEDED) if message.id in superseded else message
        for ordinal, message, _ in cut.recent
        if ordinal < first_added
    ]
    if cut.first_cut:
        run.emit(TranscriptCut(cut.first_cut, tuple(kept)))
    elif kept:
        changed_details.show(run, kept[-1])
    else:
        messages.page_out_all(run)
    added = cut.recent[len(kept) :]
    messages.show_added(run, (versions.numbered(each, cut.swap) for each in added))
