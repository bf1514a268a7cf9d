"""What a user does to a conversation: send, edit, recall, regenerate and stop."""

from typing import Any

from msgspec.structs import replace

from runwire_actors.records.types import ChildRecord, Facts, PendingRecord, Prompt, SendReceipt, Whole
from runwire_actors.rules.decision import Forward, digest, is_repeat
from runwire_actors.rules.run import (
    addressing,
    asides,
    children,
    exchanges,
    identity,
    pending,
    transcript,
    turns,
)
from runwire_actors.rules.run.indexes import SILENT_TURNS
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol import commands as c
from runwire_protocol.content.parts import Text
from runwire_protocol.errors import Ending, RunwireError
from runwire_protocol.state import Message
from runwire_protocol.wire import pack


def send(run: LoadedRun, command: c.SendMessage, facts: Facts) -> c.Accepted | Forward:
    alone = replace(command, earlier=())  # by the time of a repeat, its sender may know them
    if facts.sent:
        if not is_repeat(alone, facts.sent.digest):
            raise RunwireError("id_conflict", f"{command.id!r} was sent with other content. Use a new id.")
        first = facts.sent.reply
        return first if first.run == run.id else asides.forward(command, first.run)
    if command.silent and (command.replaces or command.earlier):
        raise RunwireError(
            "invalid", "A silent message is in no transcript, so it replaces and follows none."
        )
    to = addressing.recipient(run, command, facts)
    if isinstance(to, ChildRecord):
        # By the time of a repeat, the name may be another child's.
        run.put(f"sent/{command.id}", SendReceipt(digest(alone), c.Accepted(to.id, command.id)))
        return asides.forward(command, to.id)
    earlier = {
        each.id: replace(command, id=each.id, text=each.text, files=each.files, replaces=None, earlier=())
        for each in command.earlier
        if each.id not in facts.known and each.id != command.id
    }
    messages = _messages(run, [*earlier.values(), command], to)
    prompt = Prompt(command.id, identity.origin_of(run, command), to, _metadata(run, command))
    reply = c.Accepted(run.id, command.id, _accept(run, command, facts, messages, prompt))
    for id, each in earlier.items():
        run.put(f"sent/{id}", SendReceipt(digest(each), replace(reply, id=id)))
    run.put(f"sent/{command.id}", SendReceipt(digest(alone), reply))
    return reply


def _messages(run: LoadedRun, sends: list[c.SendMessage], to: str | None) -> list[Message]:
    if any((file.data is None) == (file.url is None) for send in sends for file in send.files):
        raise RunwireError("invalid", "A file needs either its data or its url.")
    messages = [
        Message(send.id, "user", (Text(send.text), *send.files), author=send.author, to=to) for send in sends
    ]
    for message in messages:
        what = "The message" if message is messages[-1] else f"The earlier message {message.id!r}"
        run.check_size(f"{what} with its files", sum(map(transcript.size_of, message.parts)))
    return messages


def _metadata(run: LoadedRun, command: c.SendMessage | c.Regenerate) -> Any:
    run.limits.check_size("The metadata", len(pack(command.metadata)), "inline_bytes")
    return command.metadata


def _accept(
    run: LoadedRun, command: c.SendMessage, facts: Facts, messages: list[Message], prompt: Prompt
) -> int | None:
    """Take messages in, and give the generation that answers them, or None where they wait."""
    if command.silent:
        _start_silent(run, messages[0], prompt)
        return run.head.generation
    unanswered = asides.queued(run, command.replaces)
    mode = command.mode or ("queue" if run.on_task or unanswered else run.head.mode)
    cuts_at = None if unanswered else command.replaces
    waits = run.busy and not cuts_at and mode not in ("supersede", "interrupt")
    if waits and mode == "reject":
        raise RunwireError(
            "run_busy", f"Run {run.id!r} is answering. Wait, stop it, or send in another mode."
        )
    if queued := (messages if waits else messages[:-1]):
        pending.check_room(run, len(queued))
    if unanswered:
        pending.discard(run, unanswered, facts.file_keys, exchanges.SUPERSEDED)
        asides.retract(run, unanswered.id)
    if cuts_at:
        _cut_back(run, cuts_at, facts, keep_target=False)
    elif not waits:
        exchanges.invalidate(run, exchanges.SUPERSEDED, keep_text=mode == "interrupt")
    before = list(run.entries.values())
    entries = [_queue(run, message, prompt, steer=mode == "steer") for message in queued]
    for message in messages:
        asides.tell_parent(run, message)
    if not cuts_at:
        pending.set_held(run, False)
    if waits:
        return None
    entries.append(pending.entry_for(run, "user", messages[-1], prompt=prompt))
    if cuts_at:
        entries += identity.leading_notes(before, prompt)
    else:  # a report whose answer is owed to the parent keeps its place, for an exchange of its own
        entries[:0] = [entry for entry in before if not (entry.prompt and entry.prompt.for_parent)]
    exchanges.start(run, prompt, entries)
    return run.head.generation


def _queue(run: LoadedRun, message: Message, prompt: Prompt, *, steer: bool) -> PendingRecord:
    own = replace(prompt, message=message.id)
    return pending.add(run, "user", message, prompt=own, steer=steer, source=message.author)


def _start_silent(run: LoadedRun, message: Message, prompt: Prompt) -> None:
    run.limits.check_count("silent turns", len(run.find(SILENT_TURNS)) + 1, "max_pending")
    agents = [agent for agent in run.head.agents if agent not in run.head.muted] or run.head.agents
    run.put(f"whole/{message.id}", Whole(message, {}))  # its files stay inside, and so leave with it
    turns.start(run, prompt.to or agents[0], prompt, silent=True)


def _cut_back(run: LoadedRun, target: str, facts: Facts, *, keep_target: bool) -> None:
    """Cut the transcript at a user's message, and with it all that came of what is cut."""
    if facts.index is None or facts.message is None:
        raise RunwireError("not_found", f"There is no message {target!r} in the transcript of {run.id!r}.")
    if facts.message.role != "user":
        raise RunwireError("invalid", "Only a user's message can be edited. Use regenerate for an answer.")
    ordinal = facts.index.ordinal
    # These came of what stays, so they are to be answered again, unless the answer has gone to the parent.
    reports = [(report, wakes) for report, wakes in facts.cut_reports if run.on_task or not wakes.for_parent]
    for sent in reversed(facts.cut_sends):
        if sent.to_run_id:
            asides.unsend(run, sent)
        else:
            asides.retract(run, sent.id)
    children.disown(run, lambda report: not report.spawned_before(ordinal))
    exchanges.invalidate(run, exchanges.SUPERSEDED, keep_text=False)
    transcript.cut_back(run, facts, keep_target=keep_target)
    for report, wakes in reports:
        children.queue_report(run, report, wakes)


def regenerate(run: LoadedRun, command: c.Regenerate, facts: Facts) -> c.Accepted:
    if run.head.last_user_message is None:
        raise RunwireError("not_found", f"Run {run.id!r} has no message to answer again. Send one first.")
    origin, metadata = identity.origin_of(run, command), _metadata(run, command)
    _cut_back(run, run.head.last_user_message, facts, keep_target=True)
    assert facts.index
    assert facts.index.prompt
    id, prompt = run.mint("g"), identity.taken_over(facts.index.prompt, origin)
    if metadata is not None:
        prompt = replace(prompt, metadata=metadata)
    exchanges.start(run, prompt, identity.leading_notes(run.entries.values(), prompt), again=id)
    return c.Accepted(run.id, id, run.head.generation)


def edit_pending(run: LoadedRun, command: c.EditPending, facts: Facts) -> None:
    if (message := pending.edit(run, command, facts)).role == "user":
        asides.retract(run, message.id)
        asides.tell_parent(run, message)


def recall(run: LoadedRun, command: c.Recall, facts: Facts) -> None:
    pending.discard(run, pending.queued(run, command.id), facts.file_keys, Ending("stopped", "recalled"))
    asides.retract(run, command.id)


def stop(run: LoadedRun, command: c.Stop, facts: Facts) -> bool:
    return command.generation in (None, run.head.generation) and exchanges.stop(run, "stopped")
