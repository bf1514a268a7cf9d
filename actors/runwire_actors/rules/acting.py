"""Who acts. A turn runs under the claims that came with the act that caused it, never an earlier one's."""

from collections.abc import Iterable
from itertools import takewhile

from runwire_actors.rules.records import Entry, Prompt
from runwire_actors.rules.run import Run
from runwire_protocol import commands as c
from runwire_protocol.wire import pack
from runwire_protocol.work import Origin


def origin_of(run: Run, act: c.SendMessage | c.Regenerate | c.EditPending) -> Origin:
    run.limits.check_size("The claims", len(pack(act.claims)), "inline_bytes")
    return Origin(act.author, act.claims)


def same_claims(one: Prompt, other: Prompt) -> bool:
    return bool(one.origin.claims == other.origin.claims)


def until_claims_change(entries: Iterable[Entry], cause: Prompt) -> list[Entry]:
    return list(takewhile(lambda entry: not entry.prompt or same_claims(entry.prompt, cause), entries))
