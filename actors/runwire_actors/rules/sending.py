"""What a user does to a conversation: send, edit, regenerate, stop and answer."""

import re

from msgspec.structs import replace

from runwire_actors.rules import children, exchanges, jobs, pending, questions, rounds, transcript, turns
from runwire_actors.rules.decision import Forward, digest
from runwire_actors.rules.records import Facts, Prompt, Sent
from runwire_actors.rules.run import Run
from runwire_protocol import commands as c
from runwire_protocol.errors import RunwireError
from runwire_protocol.events import QuestionClosed
from runwire_protocol.ids import is_within
from runwire_protocol.parts import Part, Text
from runwire_protocol.state import Message
from runwire_protocol.values import as_text
from runwire_protocol.wire import pack
from runwire_protocol.work import Origin, Outcome

_MENTION = re.compile(r"\s{0,100}@([A-Za-z0-9._:-]{1,131})(?=[\s,;!?]|\Z)")


def send(run: Run, command: c.SendMessage, facts: Facts) -> c.Accepted | Forward:
    content = digest(command)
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
    message = _message(run, command)
    prompt = Prompt(command.id, Origin(command.author, command.claims), to, command.metadata)
    generation = _accept(run, command, facts, message, prompt)
    reply = c.Accepted(run.id, command.id, generation)
    run.put(f"sent/{command.id}", Sent(content, reply))
    return reply


def mentioned(run: Run, command: c.SendMessage) -> str | None:
    """The agent or child whose whole name follows a leading `@`. An edit stays in the run that it edits."""
    if found := _MENTION.match(command.text):
        for name in (found[1], found[1].rstrip(".:-")):
            if name in run.head.agents or (not command.replaces and children.named(run, name)):
                return name
    return None


def _message(run: Run, command: c.SendMessage) -> Message:
    if any((file.data is None) == (file.url is None) for file in command.files):
        raise RunwireError("invalid", "A file needs either its data or its url.")
    parts: tuple[Part, ...] = (Text(command.text), *command.files)
    run.limits.check_size("The message with its files", sum(map(transcript.size_of, parts)))
    run.limits.check_size("The metadata", len(pack(command.metadata)), "inline_bytes")
    run.limits.check_size("The claims", len(pack(command.claims)), "inline_bytes")
    return Message(command.id, "user", parts, author=command.author)


def _accept(run: Run, command: c.SendMessage, facts: Facts, message: Message, prompt: Prompt) -> int | None:
    """Take a message in, and give the generation that answers it, or None where it waits."""
    mode = command.mode or run.head.mode
    if command.silent:
        _start_silent(run, command, message, prompt)
        return run.head.generation
    if command.replaces:
        _cut_back(run, command.replaces, facts, keep_target=False)
    elif run.busy and mode == "reject":
        raise RunwireError(
            "run_busy", f"Run {run.id!r} is answering. Wait, stop it, or send in another mode."
        )
    elif run.busy and mode in ("queue", "steer"):
        pending.check_room(run)
        pending.add(run, "user", message, prompt=prompt, steer=mode == "steer", source=command.author)
        return None
    else:
        exchanges.invalidate(run, exchanges.SUPERSEDED, keep_text=mode == "interrupt")
    exchanges.start(run, sent=pending.entry_for(run, "user", message, prompt=prompt))
    return run.head.generation


def _start_silent(run: Run, command: c.SendMessage, message: Message, prompt: Prompt) -> None:
    if command.replaces:
        raise RunwireError("invalid", "A silent message is not in the transcript, so it cannot replace one.")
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
    _cut_back(run, run.head.last_user_message, facts, keep_target=True)
    assert facts.index
    assert facts.index.prompt
    id = run.mint("g")
    exchanges.start(run, again=(id, facts.index.prompt))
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
    run.put(f"answered/{id}", None)
    questions.close(run, QuestionClosed(id, True, value, command.note))
    if call := asking.question.call:
        rounds.decide_approval(run, run.calls[str(call.id)], value, command.note)
    else:
        jobs.settle(run, asking.job, Outcome(id, value=value))
    return None
