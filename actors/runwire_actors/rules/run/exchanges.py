"""Exchanges: who answers in what order, and what happens when they are done."""

from itertools import cycle, islice

from runwire_actors.records.notices import Answered
from runwire_actors.records.types import Exchange, PendingRecord, Prompt
from runwire_actors.rules.run import children, identity, pending, turns
from runwire_actors.rules.run.indexes import ANSWERING_TURNS
from runwire_actors.rules.run.state import LoadedRun
from runwire_protocol import events as e
from runwire_protocol.commands import Result
from runwire_protocol.errors import Ending
from runwire_protocol.state import ending_of

SUPERSEDED = Ending("superseded", "superseded")


def start(run: LoadedRun, cause: Prompt, entries: list[PendingRecord], *, again: str | None = None) -> None:
    """Put `entries` in the transcript, and answer those that go with `cause`. The rest are history.

    With `again`, which is the id of a regenerate, `cause` is already in the transcript.
    """
    head = run.head
    pending.promote(run, entries)
    prompts = [entry.prompt for entry in entries if entry.prompt and identity.same_cause(entry.prompt, cause)]
    sends = [entry.id for entry in entries if entry.kind == "user"]
    if again:
        sends.append(again)
        prompts.append(cause)
    for id in run.replica.turns:  # those that are not silent
        run.drop(run.turns[id])
    head.generation, head.ending = head.generation + 1, None
    run.emit(e.ExchangeStarted(head.generation))
    called_on = tuple(agent for agent in head.agents if any(prompt.to == agent for prompt in prompts))
    waves = _plan(run, called_on, to_all=any(prompt.to not in head.agents for prompt in prompts))
    latest: dict[str | None, Prompt] = {}
    for prompt in reversed(prompts):
        latest.setdefault(prompt.to, prompt)
    run.save(
        Exchange(id="exchange", prompts=list(latest.values()), waves=waves, called_on=called_on, sends=sends)
    )


def _plan(run: LoadedRun, called_on: tuple[str, ...], to_all: bool) -> list[tuple[str, ...]]:
    head = run.head
    unmuted = [agent for agent in head.agents if agent not in head.muted] if to_all else []
    first = tuple(agent for agent in head.agents if agent in called_on or agent in unmuted)
    waves: list[tuple[str, ...]] = [first] if head.order == "parallel" else [(agent,) for agent in first]
    return waves + [(agent,) for agent in islice(cycle(unmuted), head.auto_turns)]


def advance(run: LoadedRun) -> None:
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
            has_failed = any(turn.state != "completed" for turn in run.replica.turns.values())
            # Reports that are owed to a parent are not held by themselves: no person would release them.
            if has_failed and any(
                each.prompt and not each.prompt.for_parent for each in run.entries.values()
            ):
                pending.hold(run)
            _close(run, exchange)
        elif not run.head.held and (cause := pending.first_in_queue(run)):
            start(run, cause, identity.head_of_queue(run.entries.values(), cause))
        else:
            break


def invalidate(run: LoadedRun, ending: Ending, *, keep_text: bool) -> None:
    """End the exchange early. The agents still to come never start."""
    if exchange := run.exchange:
        for turn in list(run.find(ANSWERING_TURNS)):
            turns.end(run, turn, ending, keep_text=keep_text)
        _close(run, exchange)


def stop(run: LoadedRun, reason: str) -> bool:
    if not (run.exchange or children.any_live(run)):
        return False
    pending.hold(run)
    children.halt(run, run.children.values())
    cut_short(run, reason)
    return True


def cut_short(run: LoadedRun, reason: str) -> None:
    invalidate(run, ending := Ending("stopped", reason), keep_text=True)
    run.head.generation, run.head.ending = run.head.generation + 1, ending
    run.emit(e.RunStopped(run.head.generation))


def _close(run: LoadedRun, exchange: Exchange) -> None:
    ending, said = ending_of(run.replica.turns.values()), list(run.said.values())
    if run.on_task:
        text = said[-1].text if said and ending.state == "completed" else ""
        run.notify_parent(Answered(run.id, ending, text))
    run.head.owes_answer, run.head.ending = False, Ending(ending.state, ending.reason)
    earlier = list(run.earlier_answers.values())
    answers = tuple(id for record in earlier for id in record.answers) + tuple(exchange.answers)
    for record in (exchange, *earlier, *said):
        run.drop(record)
    for send in exchange.sends:
        pending.set_result(run, send, Result(ending, answers))
