"""Exchanges: who answers in what order, and what happens when they are done."""

from itertools import cycle, islice

from runwire_actors.rules import acting, children, pending, transcript, turns
from runwire_actors.rules.notices import Answered
from runwire_actors.rules.records import Entry, Exchange, Prompt
from runwire_actors.rules.run import Run
from runwire_protocol import events as e
from runwire_protocol.commands import Result
from runwire_protocol.errors import Ending

SUPERSEDED = Ending("superseded", "superseded")


def start(run: Run, *, sent: Entry | None = None, again: tuple[str, Prompt] | None = None) -> None:
    """Answer a message that was just `sent`, a question that is asked `again`, or else the queue.

    The exchange has the claims of that cause. A send promotes all that is pending, and what came with other
    claims is then only history. Otherwise the queue is promoted as far as the claims stay the same.
    """
    head, entries = run.head, list(run.entries.values())
    cause = again[1] if again else next(e.prompt for e in ([sent] if sent else entries) if e.prompt)
    if not sent:
        entries = acting.head_of_queue(entries, cause)
    pending.promote(run, entries)
    pending.set_held(run, False)
    if sent:
        transcript.place(run, sent.message, sent.has_whole, sent.prompt)
        entries.append(sent)
    prompts = [entry.prompt for entry in entries if entry.prompt and acting.same_claims(entry.prompt, cause)]
    sends = [entry.id for entry in entries if entry.kind == "user"]
    if again:
        sends.append(again[0])
        prompts.insert(0, again[1])
    for turn in [turn for turn in run.turns.values() if not turn.silent]:
        run.drop(turn)
    head.generation += 1
    run.emit(e.ExchangeStarted(head.generation))
    called_on = tuple(agent for agent in head.agents if any(prompt.to == agent for prompt in prompts))
    waves = _plan(run, called_on, to_all=any(prompt.to not in head.agents for prompt in prompts))
    latest: dict[str | None, Prompt] = {}
    for prompt in reversed(prompts):
        latest.setdefault(prompt.to, prompt)
    run.save(
        Exchange(id="exchange", prompts=list(latest.values()), waves=waves, called_on=called_on, sends=sends)
    )


def _plan(run: Run, called_on: tuple[str, ...], to_all: bool) -> list[tuple[str, ...]]:
    head = run.head
    unmuted = [agent for agent in head.agents if agent not in head.muted] if to_all else []
    first = tuple(agent for agent in head.agents if agent in called_on or agent in unmuted)
    waves: list[tuple[str, ...]] = [first] if head.order == "parallel" else [(agent,) for agent in first]
    return waves + [(agent,) for agent in islice(cycle(unmuted), head.auto_turns)]


def advance(run: Run) -> None:
    """Whenever no turn is live: start the next agents, or end the exchange and answer the queue."""
    while not run.busy:
        exchange = run.exchange
        if exchange and exchange.waves:
            for agent in exchange.waves.pop(0):
                if agent in exchange.called_on or agent not in run.head.muted:
                    prompt = next(p for p in exchange.prompts if p.to == agent or p.to not in run.head.agents)
                    turns.start(run, agent, prompt)
            run.save(exchange)
        elif exchange:
            ended = [turn for turn in run.turns.values() if not turn.silent]
            failed = [Ending(t.state, t.reason, t.error) for t in ended if t.state != "completed"]
            if failed:
                pending.hold(run)
            _close(run, exchange, failed[0] if failed and len(failed) == len(ended) else Ending("completed"))
        elif not run.head.held and pending.has_queue(run):
            start(run)
        else:
            break


def invalidate(run: Run, ending: Ending, *, keep_text: bool) -> None:
    """End the exchange early. The agents still to come never start."""
    if exchange := run.exchange:
        for turn in [turn for turn in run.turns.values() if turn.live and not turn.silent]:
            turns.end(run, turn, ending, keep_text=keep_text)
        _close(run, exchange, ending)


def stop(run: Run, reason: str) -> bool:
    if not (run.exchange or children.any_live(run)):
        return False
    pending.hold(run)
    ending_anyway = {turn.id for turn in run.turns.values() if turn.live}
    children.halt(
        run, [child for child in run.children.values() if child.wakes or child.turn not in ending_anyway]
    )
    invalidate(run, Ending("stopped", reason), keep_text=True)
    run.head.generation += 1
    run.emit(e.RunStopped(run.head.generation))
    return True


def _close(run: Run, exchange: Exchange, ending: Ending) -> None:
    text = "".join(said.text for said in run.said.values())
    for record in (exchange, *run.said.values()):
        run.drop(record)
    for send in exchange.sends:
        pending.set_result(run, send, Result(ending, tuple(exchange.answers)))
    goes_on = ending == SUPERSEDED or (
        ending.state == "completed" and not run.head.held and pending.has_queue(run)
    )
    if run.head.owes_answer and not goes_on:
        run.head.owes_answer = False
        if len(text.encode()) > run.limits.max_message_bytes:
            ending = Ending("failed", "too_large", "The answer is larger than max_message_bytes.")
        run.notify_parent(Answered(run.id, ending, text if ending.state == "completed" else ""))
