"""The routes by which a screen runs a tool: claiming a call, and giving its result."""

from typing import Any

from msgspec import Struct

from runwire.internal import request
from runwire_broker.gateway.auth.identity import claimant_of
from runwire_broker.gateway.request_context import RequestContext
from runwire_broker.gateway.routes.messages import Uploads, as_files
from runwire_broker.gateway.routing import RequestBody, RouteTable
from runwire_protocol.commands import ClaimCall, GiveResult
from runwire_protocol.ids import Label

route = RouteTable()


class CallClaim(RequestBody, frozen=True):
    """A claim of a call. `claimant` tells one of the caller's screens from the others."""

    claimant: Label = ""


class CallResult(RequestBody, frozen=True):
    """The result of a call, from the `claimant` that claimed it."""

    output: Any
    is_error: bool = False
    files: Uploads = ()
    claimant: Label = ""


class Claimed(Struct, frozen=True):
    """Whether the caller is the one to run the call."""

    claimed: bool


@route("POST", "/v1/runs/{run}/calls/{id}/claim", "answer")
async def claim_call(context: RequestContext, body: CallClaim) -> Claimed:
    """Take on a call that a screen is to run. It is granted once."""
    command = ClaimCall(context.run.id, context.path["id"], claimant_of(context.identity, body.claimant))
    return Claimed(await request(context.run, command))


@route("POST", "/v1/runs/{run}/calls/{id}/result", "answer")
async def finish_call(context: RequestContext, body: CallResult) -> None:
    """Give a call that the caller has claimed its result."""
    claimant = claimant_of(context.identity, body.claimant)
    result = body.output, body.is_error, as_files(body.files), context.identity.subject
    await context.screening().submit(GiveResult(context.run.id, context.path["id"], claimant, *result))
