"""Whose claims a turn runs under: those of the send, edit or regenerate that caused it, never earlier ones.

So one exchange answers only messages that have the same claims, and the queue is promoted only up to the
first message with other claims. A steer must pass that test too, and must not be by another person.
"""

from collections.abc import Iterable
from itertools import takewhile

from msgspec.structs import replace

from runwire_actors.records.messages import Prompt
from runwire_actors.records.types import PendingRecord
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_protocol import commands as c
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import Origin


def origin_of(run: LoadedRun, act: c.SendMessage | c.Regenerate | c.EditPending) -> Origin:
    """Give the author and the claims that came with a command. Claims that are too large are refused."""
    run.limits.check_size("The claims", len(pack(act.claims)), "inline_bytes")
    return Origin(act.author, act.claims)


def taken_over(prompt: Prompt, origin: Origin) -> Prompt:
    """Give the prompt that a message has after `origin` has edited or regenerated it.

    If `origin` has neither an author nor claims, the prompt stays as it is. If the prompt had another author,
    its metadata and tools are dropped, so that one person's are never taken for another's.
    """
    if origin == Origin():
        return prompt
    if prompt.origin.author not in (None, origin.author):
        prompt = replace(prompt, metadata=None, tools=())
    return replace(prompt, origin=origin)


def same_claims(one: Prompt, other: Prompt) -> bool:
    """Whether two prompts have equal claims. Claims are about one person, so two people's never are."""
    is_one_person = one.origin.claims is None or one.origin.author == other.origin.author
    return is_one_person and bool(one.origin.claims == other.origin.claims)


def may_steer(steer: Prompt, cause: Prompt) -> bool:
    """Whether a steer may join the turn for `cause`, and so act with its author's approvals and bill."""
    authors = {steer.origin.author, cause.origin.author} - {None}
    return len(authors) < 2 and same_claims(steer, cause)


def same_cause(one: Prompt, other: Prompt) -> bool:
    """Whether one exchange may answer both prompts: they have equal claims and equal `for_parent`."""
    return same_claims(one, other) and one.for_parent == other.for_parent


def head_of_queue(entries: Iterable[PendingRecord], cause: Prompt) -> list[PendingRecord]:
    """Choose the entries that the exchange for `cause` promotes: at most those before another cause's prompt.

    A note by another person is promoted only if it comes before a message that the exchange answers, and so
    is history to that message. Otherwise it stays pending, with all that follows it.
    """
    taken = list(takewhile(lambda entry: not entry.prompt or same_cause(entry.prompt, cause), entries))
    end = max((position + 1 for position, entry in enumerate(taken) if entry.prompt), default=0)
    return [*taken[:end], *leading_notes(taken[end:], cause)]


def leading_notes(entries: Iterable[PendingRecord], cause: Prompt) -> list[PendingRecord]:
    """Take entries from the front while they need no answer, and are by the author of `cause` or nobody."""

    def is_own_note(entry: PendingRecord) -> bool:
        return not entry.prompt and entry.source in (None, cause.origin.author)

    return list(takewhile(is_own_note, entries))
