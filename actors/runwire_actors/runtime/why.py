"""Answering `why` for a run and all the runs below it. `rules/run/queries/why.py` gives each run's part."""

import asyncio

from runwire_actors.dispatch.dispatcher import Explain
from runwire_actors.rules.run.queries.why import FindQueues
from runwire_actors.services.envelope import Deliver, Envelope, ask
from runwire_actors.services.ports import RunPorts
from runwire_protocol.commands import Why
from runwire_protocol.errors import Failure
from runwire_protocol.ids import is_within, root_of
from runwire_protocol.topics import run_topic


async def answer_why(deliver: Deliver, ports: RunPorts, space: str, envelope: Envelope) -> None:
    """Ask the run and each unfinished run below it what it waits for, and have the dispatcher reply.

    The dispatcher completes the waits that are for a worker, since only it knows the workers.
    """
    assert envelope.reply
    run = envelope.message.run
    queued = await ask(deliver, space, run_topic(run), FindQueues(run))
    if isinstance(queued, Failure):
        envelope.reply(queued)
        return
    unfinished = dict.fromkeys((*ports.working_children.of((space, root_of(run))), *queued))
    below = [id for id in unfinished if id != run and is_within(id, run)]
    answers = await asyncio.gather(*(ask(deliver, space, run_topic(id), Why(id)) for id in (run, *below)))
    if isinstance(answers[0], Failure):
        envelope.reply(answers[0])
        return
    waits = [wait for answer in answers if not isinstance(answer, Failure) for wait in answer]
    ports.tell_dispatcher(Envelope(Explain(waits), envelope.reply))
