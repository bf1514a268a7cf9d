"""The ticker: all that the broker does because time has passed. pykka has no timers of its own.

Most actors and jobs only wait. Each notes when it next needs a look, so that a tick costs it one comparison.
"""

import asyncio
from itertools import chain

from runwire_actors.dispatch.dispatcher import Dispatcher
from runwire_actors.records.signals import Tick
from runwire_actors.runtime.directory import Directory
from runwire_actors.services.envelope import Envelope
from runwire_actors.services.free_space import FreeSpace
from runwire_actors.services.ports import ActorPorts
from runwire_actors.services.timers import Timers
from runwire_protocol.limits import Limits

LONGEST_TICK_S = 0.25


def tick_period_s(limits: Limits) -> float:
    """How often to tick: at least five times within the shortest deadline of the settings."""
    shortest = min(limits.lease_s, limits.silence_s, limits.no_worker_s, limits.tool_timeout_s, limits.idle_s)
    return min(LONGEST_TICK_S, shortest / 5)


async def keep_ticking(
    ports: ActorPorts, actors: Directory, dispatcher: Dispatcher, timers: Timers, free_space: FreeSpace
) -> None:
    """At each tick: advance the clock, tell actors of their deadlines, evict idle ones, and store timers."""
    clock = ports.clock
    while True:
        await asyncio.sleep(clock.period_s)
        clock.tick(stand_still=free_space.is_full)  # workers cannot write to a full store, so none is late
        dispatcher.tell(Envelope(Tick()))
        _tick_or_evict(ports, actors, timers)
        if timers.is_due:
            timers.save(chain(dispatcher.tickets(), actors.everyone()), ports.unrecovered)


def _tick_or_evict(ports: ActorPorts, actors: Directory, timers: Timers) -> None:
    up, ticked_at = ports.clock.up(), ports.clock.ticked_at
    unused_since = ticked_at - ports.limits.idle_s
    for actor in actors.everyone():
        if actor.check_at > ticked_at or actor.space in ports.unrecovered:
            continue
        if actor.is_due(up):
            actor.tell(Envelope(Tick()))
        elif actor.may_be_evicted(unused_since) and actor.at_rest and actor.batch.committed:
            actors.evict(actor)
            timers.forget(actor)
        else:  # uptime never runs faster than the event loop's time, so this is never too late
            actor.check_at = ticked_at + actor.quiet_s(up, unused_since)
