"""Tools in the browser, for front ends that know nothing of claims.

The gateway claims a call for the one stream that is to get it. The result comes in another request, perhaps
to another gateway, so the claim is the caller's and not the stream's.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from runwire import CallState, File, RunwireError
from runwire.internal import request
from runwire_broker.gateway.auth.identity import claimant_of
from runwire_broker.gateway.request_context import RequestContext
from runwire_protocol.commands import ClaimCall, GiveResult


class PostedResult(NamedTuple):
    """What a page's tool gave, as the arguments of `Run.finish_call`."""

    output: Any
    is_error: bool = False
    files: tuple[File, ...] = ()


async def claim_for_stream(
    context: RequestContext, run_id: str, calls: Iterable[CallState]
) -> list[CallState]:
    """Claim those of `calls` that wait for a screen, if the caller may answer. Return the ones it has won."""
    offered = [call for call in calls if call.client and not call.claimed]
    if not offered or not await context.may("answer", run_id):
        return []
    claimant = claimant_of(context.identity)
    try:
        return [
            call for call in offered if await request(context.client, ClaimCall(run_id, call.id, claimant))
        ]
    except RunwireError as error:
        if error.code != "forbidden":  # the run has an agent that the caller may not use
            raise
        return []


async def give_results(context: RequestContext, run_id: str, results: Mapping[str, PostedResult]) -> None:
    """Give calls their results, which are by the calls' ids.

    A front end posts all its results again and again, so those of calls that are not open, or that the
    caller has not claimed, are skipped. A result that is refused becomes an error that says why.
    """
    if not results:
        return
    await context.authorize(context.action("answer", run_id))
    claimant = claimant_of(context.identity)
    for call in (await context.client.run(run_id).state()).calls:
        if call.claimed and call.id in results:
            result = partial(GiveResult, run_id, call.id, claimant, author=context.identity.subject)
            try:
                await context.screening(idempotent=False).submit(result(*results[call.id]))
            except RunwireError as refusal:
                if refusal.code not in ("forbidden", "too_large", "invalid", "already_answered"):
                    raise
                await _give_refusal(context, result(f"The result was refused. {refusal.message}", True))


async def _give_refusal(context: RequestContext, command: GiveResult) -> None:
    try:
        await request(context.client, command)
    except RunwireError as error:
        if error.code not in ("forbidden", "already_answered"):
            raise
