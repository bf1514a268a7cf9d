"""Counts a response's tokens. The stream has no field for them, so routes put them in its last metadata."""

from typing import Any

import msgspec
from msgspec import Struct

from runwire.adapters.token_counts import TokenCounts, report_usage
from runwire.agents.turn import Turn
from runwire_protocol.worker_commands import Tokens


class _SdkUsage(Struct, rename="camel"):
    input_tokens: Tokens = 0
    output_tokens: Tokens = 0


async def count_usage(turn: Turn, metadata: Any) -> None:
    """Count the SDK's usage object, if the metadata of a `finish` is one or has one under a usual name."""
    match metadata:
        case {"totalUsage": dict(fields)} | {"usage": dict(fields)} | dict(fields):
            try:
                usage = msgspec.convert(fields, _SdkUsage)
            except msgspec.ValidationError:  # metadata is the route's own, and may mean something else
                return
            await report_usage(turn, [(None, TokenCounts(usage.input_tokens, usage.output_tokens))])
