"""Exchanges: which agents answer a message and in what order, and what happens when they are done.

An exchange plans its turns as *waves*: groups of agents that answer at the same time. In `parallel` order the
first wave has all the agents; in `sequential` order, and for `auto_turns`, each wave has one. Whenever no
turn is live, `advance` starts the next wave, or ends the exchange and starts one for the queue.
"""

from itertools import cycle, islice

from runwire_actors.records.messages import Prompt
from runwire_actors.records.notices import ChildAnswered
from runwire_actors.records.types import ExchangeRecord, MessagePlace, PendingRecord
from runwire_actors.rules.run.jobs import children
from runwire_actors.rules.run.state.indexes import ANSWERING_TURNS
from runwire_actors.rules.run.state.loaded_run import EXCHANGE_ID, LoadedRun
from runwire_actors.rules.run.transcript import changed_details, pending, places, who_acts
from runwire_actors.rules.run.turns.start_and_end import end_turn, start_turn
from runwire_protocol import events as e
from runwire_protocol.commands import Result
from runwire_protocol.errors import Ending
from runwire_protocol.state import ending_of

SUPERSEDED = Ending("superseded", "superseded")
PARENT_ENDED = "parent_ended"
"""The reason with which a child's exchange ends when its parent halts it."""


def start(
    run: LoadedRun, cause: Prompt, entries: list[PendingRecord], *, regenerate_id: str | None = None
) -> None:
    """Start an exchange in a new generation, and put `entries` in the transcript.

    It answers the entries that have the same cause as `cause`, and the others are only history. For a
    regenerate, the message of `cause` is in the transcript already, and `regenerate_id` gets the result.
    """
    head = run.head
    answered = [MessagePlace(cause.message, places.open_last_gap(run))] if regenerate_id else []
    answered += pending.promote(run, entries)
    prompts = [entry.prompt for entry in entries if entry.prompt and who_acts.same_cause(entry.prompt, cause)]
    sends = [entry.id for entry in entries if entry.kind == "user"]
    if regenerate_id:
        sends.append(regenerate_id)
        prompts.append(cause)
    start_generation(run)

    called_on = tuple(agent for agent in head.agents if any(prompt.to == agent for prompt in prompts))
    waves = _plan_waves(run, called_on, to_all=any(prompt.to not in head.agents for prompt in prompts))
    latest_for: dict[str | None, Prompt] = {}
    for prompt in reversed(prompts):
        latest_for.setdefault(prompt.to, prompt)
    run.save(
        ExchangeRecord(
            id=EXCHANGE_ID,
            prompts=list(latest_for.values()),
            waves=waves,
            called_on=called_on,
            sends=sends,
            answered=answered,
        )
    )


def start_generation(run: LoadedRun) -> None:
    """Raise the generation, and forget the last exchange's turns and its ending."""
    for id in run.replica.turns:  # views never have the silent ones
        run.drop(run.turns[id])
    run.head.generation += 1
    run.head.ending = None
    run.emit(e.ExchangeStarted(run.head.generation))


def _plan_waves(run: LoadedRun, called_on: tuple[str, ...], *, to_all: bool) -> list[tuple[str, ...]]:
    """Plan the waves of an exchange, for the agents that are `called_on` by name.

    With `to_all`, the unmuted agents answer too, and the run's `auto_turns` follow.
    """
    head = run.head
    unmuted = [agent for agent in head.agents if agent not in head.muted] if to_all else []
    first = tuple(agent for agent in head.agents if agent in called_on or agent in unmuted)
    waves: list[tuple[str, ...]] = [first] if head.order == "parallel" else [(agent,) for agent in first]
    return waves + [(agent,) for agent in islice(cycle(unmuted), head.auto_turns)]


def advance(run: LoadedRun) -> None:
    """While no turn is live: start the next wave, or close the exchange, or start one for the queue."""
    while not run.busy:
        exchange = run.exchange
        if exchange and exchange.waves:
            _start_wave(run, exchange)
        elif exchange:
            _hold_queue_after_failure(run)
            _close(run, exchange)
        elif not run.head.held and (cause := pending.first_in_queue(run)):
            start(run, cause, who_acts.head_of_queue(run.entries.values(), cause))
        else:
            break


def _start_wave(run: LoadedRun, exchange: ExchangeRecord) -> None:
    head = run.head
    for agent in exchange.waves.pop(0):
        if agent in exchange.called_on or agent not in head.muted:
            for_agent = (each for each in exchange.prompts if each.to == agent or each.to not in head.agents)
            start_turn(run, agent, next(for_agent))
    run.save(exchange)


def _hold_queue_after_failure(run: LoadedRun) -> None:
    """Hold the queue if a turn of the exchange did not complete.

    A queue of nothing but reports whose answers are owed to a parent goes on, as no person would release it.
    """
    has_failed = any(turn.state != "completed" for turn in run.replica.turns.values())
    if has_failed and any(entry.prompt and not entry.prompt.for_parent for entry in run.entries.values()):
        pending.hold(run)


def invalidate(run: LoadedRun, ending: Ending, *, keep_text: bool) -> None:
    """End the exchange early, if there is one: its live turns get `ending`, and later waves never start."""
    if exchange := run.exchange:
        for turn in list(run.find(ANSWERING_TURNS)):
            end_turn(run, turn, ending, keep_text=keep_text)
        _close(run, exchange, is_halted=ending.reason == PARENT_ENDED)


def stop_all(run: LoadedRun, reason: str) -> bool:
    """Stop the exchange and all children, and hold the queue. Returns False if there was nothing to stop."""
    if not (run.exchange or children.any_live(run)):
        return False
    pending.hold(run)
    children.halt(run, run.children.values(), jobs_end=True)
    stop_exchange(run, reason)
    return True


def stop_exchange(run: LoadedRun, reason: str) -> None:
    """End the exchange as `stopped`, keep its text so far, and raise the generation."""
    ending = Ending("stopped", reason)
    invalidate(run, ending, keep_text=True)
    run.head.generation += 1
    run.head.ending = ending
    run.emit(e.RunStopped(run.head.generation))


def _close(run: LoadedRun, exchange: ExchangeRecord, *, is_halted: bool = False) -> None:
    """Record how an exchange ended, and give its result to its sends and, for a task, to the parent.

    A parent that has halted the task has settled its outcome already, and so is sent no answer.
    """
    ending = ending_of(run.replica.turns.values())
    latest_texts = list(run.latest_texts.values())
    if run.on_task and not is_halted:
        text = latest_texts[-1].text if latest_texts and ending.state == "completed" else ""
        run.notify_parent(ChildAnswered(run.id, ending, text))
    run.head.owes_answer = False
    run.head.ending = Ending(ending.state, ending.reason)
    earlier = list(run.earlier_answers.values())
    answers = tuple(id for record in earlier for id in record.answers) + tuple(exchange.answers)
    for record in (exchange, *earlier, *latest_texts):
        run.drop(record)
    for message in exchange.answered:
        changed_details.set_ending(run, message, ending)
    for send in exchange.sends:
        pending.set_result(run, send, Result(ending, answers))
