"""When each fault was in effect, and so whether the quiet space could expect to be served. No I/O."""

import math
from dataclasses import dataclass

from runwire_cli.stress.options import OUTAGES, VIEWER_FAULTS, Options

RECONNECT_S = 3
"""After an outage the leases have to run out, and then everyone has this long to find the others."""
NOTICE_BLOCK_S = 3
"""A worker whose loop is blocked may still be given turns for this long."""


@dataclass
class Period:
    """One fault, in seconds since the start of the load."""

    kind: str
    began: float
    ended: float = math.inf


class Timeline:
    def __init__(self, options: Options) -> None:
        self._options = options
        self.periods: list[Period] = []

    def faults(self, began: float, ended: float) -> str:
        """Those that were in effect at some point of this time."""
        kinds = [each.kind for each in self.periods if each.began <= ended and began <= each.ended]
        return ", ".join(kinds) or "no fault"

    def has_outage(self, began: float, ended: float) -> bool:
        """Whether something that the quiet space needs was down, or still recovering, in this time."""
        recovery_s = self._options.lease_s + RECONNECT_S
        return any(
            each.began <= ended and began <= each.ended + recovery_s
            for each in self.periods
            if each.kind in (*OUTAGES, "restart-often") and each.kind not in VIEWER_FAULTS
        )

    def may_be_blocked(self, began: float, ended: float) -> bool:
        """Whether a turn of this time may be on a blocked worker, where it can only wait."""
        has_choice = self._options.workers > 1
        return any(
            each.began <= ended and began <= (each.began + NOTICE_BLOCK_S if has_choice else each.ended)
            for each in self.periods
            if each.kind == "block-loop"
        )
