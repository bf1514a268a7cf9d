"""What a user does to a conversation: send, edit, regenerate, stop and answer."""

import re
from typing import Any

from msgspec.structs import replace

from runwire_actors.rules import (
    acting,
    approvals,
    children,
    exchanges,
    jobs,
    pending,
    questions,
    rounds,
    transcript,
    turns,
)
from runwire_actors.rules.decision import Forward, digest
from runwire_actors.rules.records import Facts, Prompt, Sent
from runwire_actors.rules.run import Run
from runwire_protocol import commands as c
from runwire_protocol.errors import RunwireError
from runwire_protocol.events import QuestionClosed
from runwire_protocol.ids import is_within
from runwire_protocol.parts import Text
from runwire_protocol.state import Message
from runwire_protocol.values import as_text
from runwire_protocol.wire import pack
from runwire_protocol.work import Outcome

_MENTION = re.compile(r"\s{0,100}@([A-Za-z0-9._:-]{1,131})(?=[\s,;!?]|\Z)")


def send(run: Run, command: c.SendMessage, facts: Facts) -> c.Accepted | Forward:
    content = digest(replace(command, earlier=()))  # by the time of a repeat, its sender may know them
    if facts.sent:
        if facts.sent.digest != content:
            raise RunwireError("id_conflict", f"{command.id!r} was sent with other content. Use a new id.")
        first = facts.sent.reply
        return first if first.run == run.id else Forward(replace(command, run=first.run, to=None))
    to = command.to or (mentioned(run, command) if run.head.mentions else None)
    if to and to not in run.head.agents:
        if child := children.named(run, to):
            # By the time of a repeat, the name may be another child's.
            run.put(f"sent/{command.id}", Sent(content, c.Accepted(child.id, command.id)))
            return Forward(replace(command, run=child.id, to=None))
        agents = ", ".join(run.head.agents)
        raise RunwireError("not_found", f"Run {run.id!r} has no agent or child {to!r}. Its agents: {agents}.")
    earlier = {
        each.id: replace(command, id=each.id, text=each.text, files=each.files, replaces=None, earlier=())
        for each in command.earlier
        if each.id not in facts.known and each.id != command.id
    }
    messages = _messages(run, [*earlier.values(), command])
    prompt = Prompt(command.id, acting.origin_of(run, command), to, _metadata(run, command))
    reply = c.Accepted(run.id, command.id, _accept(run, command, facts, messages, prompt))
    for id, each in earlier.items():
        run.put(f"sent/{id}", Sent(digest(each), replace(reply, id=id)))
    run.put(f"sent/{command.id}", Sent(content, reply))
    return reply


def mentioned(run: Run, command: c.SendMessage) -> str | None:
    """The agent or child whose whole name follows a leading `@`. An edit stays in the run that it edits."""
    if found := _MENTION.match(command.text):
        for name in (found[1], found[1].rstrip(".:-")):
            if name in run.head.agents or (not command.replaces and children.named(run, name)):
                return name
    return None


def _messages(run: Run, sends: list[c.SendMessage]) -> list[Message]:
    if any((file.data is None) == (file.url is None) for send in sends for file in send.files):
        raise RunwireError("invalid", "A file needs either its data or its url.")
    messages = [
        Message(send.id, "user", (Text(send.text), *send.files), author=send.author) for send in sends
    ]
    for message in messages:
        what = "The message" if message is messages[-1] else f"The earlier message {message.id!r}"
        run.limits.check_size(f"{what} with its files", sum(map(transcript.size_of, message.parts)))
    return messages


def _metadata(run: Run, command: c.SendMessage | c.Regenerate) -> Any:
    run.limits.check_size("The metadata", len(pack(command.metadata)), "inline_bytes")
    return command.metadata


def _accept(
    run: Run, command: c.SendMessage, facts: Facts, messages: list[Message], prompt: Prompt
) -> int | None:
    """Take messages in, and give the generation that answers them, or None where they wait."""
    mode, (*earlier, last) = command.mode or run.head.mode, messages
    if command.silent:
        _start_silent(run, command, last, prompt)
        return run.head.generation
    if earlier:
        pending.check_room(run, len(earlier))
    if command.replaces:
        _cut_back(run, command.replaces, facts, keep_target=False)
    elif run.busy and mode == "reject":
        raise RunwireError(
            "run_busy", f"Run {run.id!r} is answering. Wait, stop it, or send in another mode."
        )
    elif run.busy and mode in ("queue", "steer"):
        pending.check_room(run, len(messages))
        _queue(run, messages, prompt, steer=mode == "steer")
        return None
    else:
        exchanges.invalidate(run, exchanges.SUPERSEDED, keep_text=mode == "interrupt")
    _queue(run, earlier, prompt)
    exchanges.start(run, sent=pending.entry_for(run, "user", last, prompt=prompt))
    return run.head.generation


def _queue(run: Run, messages: list[Message], prompt: Prompt, *, steer: bool = False) -> None:
    for message in messages:
        own = replace(prompt, message=message.id)
        pending.add(run, "user", message, prompt=own, steer=steer, source=message.author)


def _start_silent(run: Run, command: c.SendMessage, message: Message, prompt: Prompt) -> None:
    if command.replaces or command.earlier:
        raise RunwireError(
            "invalid", "A silent message is in no transcript, so it replaces and follows none."
        )
    run.limits.check_count("silent turns", sum(turn.silent for turn in run.turns.values()) + 1, "max_pending")
    agents = [agent for agent in run.head.agents if agent not in run.head.muted] or run.head.agents
    transcript.keep_whole(run, message)
    turns.start(run, prompt.to or agents[0], prompt, silent=True)


def _cut_back(run: Run, target: str, facts: Facts, *, keep_target: bool) -> None:
    if facts.index is None or facts.message is None:
        raise RunwireError("not_found", f"There is no message {target!r} in the transcript of {run.id!r}.")
    if facts.message.role != "user":
        raise RunwireError("invalid", "Only a user's message can be edited. Use regenerate for an answer.")
    exchanges.invalidate(run, exchanges.SUPERSEDED, keep_text=False)
    transcript.cut_back(run, facts, keep_target=keep_target)


def regenerate(run: Run, command: c.Regenerate, facts: Facts) -> c.Accepted:
    if run.head.last_user_message is None:
        raise RunwireError("not_found", f"Run {run.id!r} has no message to answer again. Send one first.")
    origin, metadata = acting.origin_of(run, command), _metadata(run, command)
    _cut_back(run, run.head.last_user_message, facts, keep_target=True)
    assert facts.index
    assert facts.index.prompt
    id, prompt = run.mint("g"), acting.taken_over(facts.index.prompt, origin)
    if metadata is not None:
        prompt = replace(prompt, metadata=metadata)
    exchanges.start(run, again=(id, prompt))
    return c.Accepted(run.id, id, run.head.generation)


def stop(run: Run, command: c.Stop, facts: Facts) -> bool:
    return command.generation in (None, run.head.generation) and exchanges.stop(run, "stopped")


def answer(run: Run, command: c.Answer, facts: Facts) -> Forward | None:
    id, value = command.question_id, command.value
    asker = questions.asker_of(id)
    if asker != run.id and is_within(asker, run.id):
        return Forward(replace(command, run=asker))
    if facts.answered:
        raise RunwireError("already_answered", f"Question {id!r} has been answered. The first answer stands.")
    if (asking := run.questions.get(id)) is None:
        raise RunwireError(
            "not_found", f"Run {run.id!r} has no open question {id!r}. Its turn may have ended."
        )
    choices = asking.question.choices
    if choices and not any(
        value == fit and isinstance(value, bool) == isinstance(fit, bool) for fit in choices
    ):
        raise RunwireError("invalid", f"The answer must be one of {as_text(choices)[:500]}.")
    run.limits.check_size("The answer", len(pack(value)), "inline_bytes")
    call = run.calls[str(asking.question.call.id)] if asking.question.call else None
    changed = approvals.changed_arguments(run, call, command)
    run.put(f"answered/{id}", command.author)
    questions.close(run, QuestionClosed(id, True, value, command.note, command.author))
    if call:
        rounds.decide_approval(run, call, value, command.note, changed)
    else:
        jobs.settle(run, asking.job, Outcome(id, value=value))
    return None
