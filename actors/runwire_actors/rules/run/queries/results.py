"""What came of a send: how its exchange ended, and which messages answered it."""

from runwire_actors.records import keys
from runwire_actors.records.signals import ResultAwaited
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore, no_such_message
from runwire_protocol.commands import GetResult, Result
from runwire_protocol.errors import Ending


async def read_result(store: RunStore, query: GetResult) -> Result | None:
    """Find a send's result, or give None if it has none yet. In a held queue, the result says `held`."""
    run = store.run
    if query.id in run.entries:
        if not run.head.held:
            return None
        has_failed = any(turn.state == "failed" for turn in run.replica.turns.values())
        return Result(Ending("failed" if has_failed else "stopped", "held"))
    if _is_being_answered(run, query.id):
        return None
    result: Result | None = await store.get(keys.result(query.id), Result)
    if result is None:
        raise no_such_message(run.id, query.id)
    return result


def _is_being_answered(run: LoadedRun, send: str) -> bool:
    if run.exchange and send in run.exchange.sends:
        return True
    return any(turn.silent and turn.prompt.message == send for turn in run.turns.values())


def reply_or_await(run: LoadedRun, query: GetResult, result: Result | None) -> Result | None:
    """Reply with a send's result. If there is none yet, have the client told when there is."""
    if result is None:
        run.decision.signals.append(ResultAwaited(query.id))
    return result
