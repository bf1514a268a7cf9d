"""Who acts. A turn runs under the claims that came with the act that caused it, never an earlier one's."""

from collections.abc import Iterable
from itertools import takewhile

from msgspec.structs import replace

from runwire_actors.records.types import PendingRecord, Prompt
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol import commands as c
from runwire_protocol.wire import pack
from runwire_protocol.worker_commands import Origin


def origin_of(run: LoadedRun, act: c.SendMessage | c.Regenerate | c.EditPending) -> Origin:
    run.limits.check_size("The claims", len(pack(act.claims)), "inline_bytes")
    return Origin(act.author, act.claims)


def taken_over(prompt: Prompt, origin: Origin) -> Prompt:
    """A message's prompt once `origin` has edited it or asked it again. If that names nobody, it stays.

    Metadata is its sender's own word, so it does not pass from one person to another.
    """
    if origin == Origin():
        return prompt
    is_anothers = prompt.origin.author not in (None, origin.author)
    return replace(prompt, origin=origin, metadata=None if is_anothers else prompt.metadata)


def same_claims(one: Prompt, other: Prompt) -> bool:
    return bool(one.origin.claims == other.origin.claims)


def same_cause(one: Prompt, other: Prompt) -> bool:
    """Whether one exchange may answer both. What goes up to a parent never answers a person too."""
    return same_claims(one, other) and one.for_parent == other.for_parent


def head_of_queue(entries: Iterable[PendingRecord], cause: Prompt) -> list[PendingRecord]:
    """The entries before the cause changes. Another's note is history only where a message follows it."""
    taken = list(takewhile(lambda entry: not entry.prompt or same_cause(entry.prompt, cause), entries))
    end = max((place + 1 for place, entry in enumerate(taken) if entry.prompt), default=0)
    return [*taken[:end], *leading_notes(taken[end:], cause)]


def leading_notes(entries: Iterable[PendingRecord], cause: Prompt) -> list[PendingRecord]:
    """The notes before the first that is another's, and before anything that waits for an answer."""
    return list(
        takewhile(lambda note: not note.prompt and note.source in (None, cause.origin.author), entries)
    )
