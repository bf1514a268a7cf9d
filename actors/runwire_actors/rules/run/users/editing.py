"""Editing a message and regenerating an answer, both of which cut the transcript back.

A cut undoes all that followed the target message: later messages and checkpoints, the children spawned since
and their reports, and asides. The records are only hidden here, so the step is small however many they are,
and `lifecycle/erasing.py` erases them later.
"""

from msgspec import Struct
from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import MessageIndex, PlacedMessage, Prompt
from runwire_actors.records.types import Cut
from runwire_actors.rules.run.jobs import children
from runwire_actors.rules.run.lifecycle.configuring import check_metadata
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.sub_agents import asides, reports
from runwire_actors.rules.run.transcript import messages, who_acts
from runwire_actors.rules.run.turns import exchanges
from runwire_protocol.commands import Accepted, Regenerate
from runwire_protocol.errors import RunwireError
from runwire_protocol.events import TranscriptCut
from runwire_protocol.state import Message


class CutFacts(Struct, frozen=True):
    """What a rule must know from the store to cut the transcript back to a message."""

    target: Message
    """The message that is edited, or answered again."""
    index: MessageIndex
    first_cut: str | None = None
    """The id of the first message that is cut, if any is."""
    kept: tuple[Message, ...] = ()
    """The latest messages that stay, which views get in place of those that they have."""
    file_keys: tuple[str, ...] = ()
    """The keys of the stored files that go with the target, if it is replaced."""
    cut_sends: tuple[Message, ...] = ()
    """In a tree of runs: the people's messages that are cut, without their parts."""
    cut_reports: tuple[tuple[Message, Prompt], ...] = ()
    """The reports that are cut although their children were spawned before the target, with their prompts."""


async def read_cut(store: RunStore, target_id: str, *, keep_target: bool) -> CutFacts | None:
    """Read what cutting back to a message takes, or give None if the message is not in the transcript."""
    run = store.run
    index = await store.index(target_id)
    if index is None:
        return None
    target: Message = (await store.get(keys.place(index.ordinal), PlacedMessage)).message
    if target.to_run_id:  # an aside, whose edit the child makes
        return CutFacts(target, index)

    first_ordinal = index.ordinal + 1 if keep_target else index.ordinal
    first_cut = None
    cut_sends = []
    cut_reports = []
    async for place in store.places(first_ordinal):
        message = place.message
        first_cut = first_cut or message.id
        if not (run.parent or run.head.spawned):
            break  # outside a tree, no other run can depend on a message, so the rest need not be read
        if message.role == "user":
            cut_sends.append(replace(message, parts=()))
        elif message.role == "context":
            prompt = (await store.get(keys.index(message.id), MessageIndex)).prompt
            if prompt and prompt.spawned_before(index.ordinal):
                cut_reports.append((await store.whole_message(message.id) or message, prompt))
    return CutFacts(
        target,
        index,
        first_cut,
        kept=tuple(await store.recent_messages(first_ordinal - 1, run.window.room_for_kept)),
        file_keys=() if keep_target else await store.file_keys(target_id),
        cut_sends=tuple(cut_sends),
        cut_reports=tuple(cut_reports),
    )


def checked_cut(run: LoadedRun, target_id: str, cut: CutFacts | None) -> CutFacts:
    """Refuse to cut back to a message that is not in the transcript, or that is not a user's."""
    if cut is None:
        raise RunwireError("not_found", f"There is no message {target_id!r} in the transcript of {run.id!r}.")
    if cut.target.role != "user":
        raise RunwireError("invalid", "Only a user's message can be edited. Use regenerate for an answer.")
    return cut


def cut_back(run: LoadedRun, cut: CutFacts, *, keep_target: bool) -> None:
    """Supersede the run's work, and cut the transcript back to a user's message, with all that came of it.

    If the cut removes a report of a child that was spawned before the target, the report is queued again. The
    exception is a report whose answer was for this run's parent, once the run is no longer on its task: the
    parent has had that answer.
    """
    requeued = [
        (report, prompt) for report, prompt in cut.cut_reports if run.on_task or not prompt.for_parent
    ]
    for sent in reversed(cut.cut_sends):
        if sent.to_run_id:
            asides.tell_child_of_cut(run, sent)
        else:
            asides.tell_parent_of_removal(run, sent.id)
    children.disown(run, lambda report: not report.spawned_before(cut.index.ordinal))
    exchanges.invalidate(run, exchanges.SUPERSEDED, keep_text=False)
    _hide_after_target(run, cut, keep_target=keep_target)
    for report, prompt in requeued:
        reports.queue_report(run, report, prompt)


def _hide_after_target(run: LoadedRun, cut: CutFacts, *, keep_target: bool) -> None:
    """Hide the messages and checkpoints after the target, erase the target unless kept, and tell views."""
    head = run.head
    ordinal = cut.index.ordinal
    if not keep_target:
        messages.erase(run, cut.target.id, ordinal, cut.file_keys)
    earlier_cuts = (earlier for earlier in head.cuts if earlier.last < ordinal)
    head.cuts = (*earlier_cuts, Cut(ordinal + 1, head.next_ordinal))
    head.next_ordinal += 1  # the cut includes that ordinal, because a checkpoint may have it
    run.removals += 1
    run.mark_erasing()
    if cut.first_cut:
        kept = tuple(message for message in cut.kept if message.status != "streaming")
        run.emit(TranscriptCut(cut.first_cut, kept))


async def read_for_regenerate(store: RunStore, command: Regenerate) -> CutFacts | None:
    target_id = store.run.head.last_user_message
    return await read_cut(store, target_id, keep_target=True) if target_id else None


def regenerate(run: LoadedRun, command: Regenerate, cut: CutFacts | None) -> Accepted:
    """Cut everything after the last user's message, and answer that again under the command's claims."""
    if run.head.last_user_message is None:
        raise RunwireError("not_found", f"Run {run.id!r} has no message to answer again. Send one first.")
    origin = who_acts.origin_of(run, command)
    check_metadata(run, command.metadata)
    cut = checked_cut(run, run.head.last_user_message, cut)
    cut_back(run, cut, keep_target=True)
    assert cut.index.prompt
    prompt = who_acts.taken_over(cut.index.prompt, origin)
    if command.metadata is not None:
        prompt = replace(prompt, metadata=command.metadata)
    id = run.mint("g")
    exchanges.start(run, prompt, who_acts.leading_notes(run.entries.values(), prompt), regenerate_id=id)
    return Accepted(run.id, id, run.head.generation)
