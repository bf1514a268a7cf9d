"""Keeps what an input guardrail has blocked out of later turns.

The transcript keeps a blocked message. Were it in the next turn's input, the guardrail would block that turn
too, or else let the message through to the model.
"""

import asyncio
from itertools import takewhile
from typing import Any

import agents
from msgspec.structs import replace

from runwire.adapters.fitting.omissions import EARLIER_MESSAGES_NOTE, REFUSED_TEXT_NOTE
from runwire.adapters.openai_agents.history import to_input
from runwire.adapters.openai_agents.memory import AgentsMemory
from runwire_protocol.content.parts import Text
from runwire_protocol.state import Message

MESSAGE_BLOCKED = "A guardrail blocked the message. Send another."
ANSWER_BLOCKED = "A guardrail blocked the answer. Send another message."
CALL_BLOCKED = "A guardrail blocked a tool call. Send another message."
_POLL_S = 0.02


def raise_if_tripped(result: agents.RunResultStreaming) -> None:
    """Raise if an input guardrail has tripped while the model answers.

    The SDK would give no more events and wait for the run to end, while the run waits for those to be shown.
    """
    for verdict in result.input_guardrail_results:
        if verdict.output.tripwire_triggered:
            raise agents.InputGuardrailTripwireTriggered(verdict)


async def wait_until_passed(result: agents.RunResultStreaming, count: int) -> None:
    """Wait for the verdicts of `count` input guardrails, which may run beside the model. Raises if one trips.

    The SDK gives no event for a verdict. A guardrail that raises gives no verdict, and ends the run.
    """
    raise_if_tripped(result)
    while len(result.input_guardrail_results) < count and not result.is_complete:
        await asyncio.sleep(_POLL_S)
        raise_if_tripped(result)


def without_blocked(history: list[Message], memory: AgentsMemory) -> list[Message]:
    """Return a history with notes in the place of what was blocked."""
    ids = [message.id for message in history]
    if memory.first_read in ids[1:]:
        history = [EARLIER_MESSAGES_NOTE, *history[ids.index(memory.first_read) :]]
    blocked = set(memory.blocked)
    note = (Text(REFUSED_TEXT_NOTE),)
    return [replace(message, parts=note) if message.id in blocked else message for message in history]


async def block_input(
    trip: agents.InputGuardrailTripwireTriggered,
    result: agents.RunResultStreaming,
    history: list[Message],
    memory: AgentsMemory,
    answered: str,
) -> None:
    """Remember that the messages which have no answer yet are blocked.

    The cause may be an earlier message instead, such as an imported one. So when a guardrail trips twice in a
    row, it is asked about the new messages alone. If those pass, the history starts with them from now on.
    """
    unanswered = list(takewhile(lambda message: message.role in ("user", "context"), reversed(history)))[::-1]
    unanswered = [message for message in unanswered if message is not EARLIER_MESSAGES_NOTE]
    new = [message for message in unanswered if message.id not in memory.blocked]
    if 0 < len(new) < len(unanswered) and await _passes(trip.guardrail_result.guardrail, result, new):
        memory.first_read = new[0].id
    else:
        memory.blocked += [message.id for message in new] or [answered]
    await memory.save()


async def _passes(
    guardrail: agents.InputGuardrail[Any], result: agents.RunResultStreaming, messages: list[Message]
) -> bool:
    verdict = await guardrail.run(result.last_agent, to_input(messages), result.context_wrapper)
    return not verdict.output.tripwire_triggered
