"""Show that the simulation can fail: plant each of these faults, and see a seed catch it.

Run it with `make faults`. Each fault is planted in a temporary copy of the source, and played in a process of
its own. The command fails if any fault lasts through all the seeds.
"""

import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = ("protocol", "actors", "broker", "clients")
SEEDS = 2000

ACTORS = "actors/runwire_actors"
RULES = f"{ACTORS}/rules/run"
CONSUMER = f"{ACTORS}/services/change_log/consumer.py"

# Each fault is a list of edits: a file, some text that is in it once, and what replaces that text.
FAULTS = {
    "No generation check": [
        (
            f"{RULES}/jobs/fence.py",
            "return job.live and (generation == run.head.generation or run.turn_of(job).silent)",
            "return True",
        ),
        (
            f"{RULES}/turns/start_and_end.py",
            "    holding.release_for_good(run, turn)\n",
            "    holder = turn.holder if ending.state in ('stopped', 'superseded') else None\n"
            "    holding.release_for_good(run, turn)\n"
            "    turn.holder = holder\n",
        ),
    ],
    "A call that two screens claim": [
        (
            f"{RULES}/tools/screen_calls.py",
            "if call.claimant:\n        return False",
            "if call.claimant:\n        return True",
        )
    ],
    "No attempt check": [(f"{RULES}/jobs/fence.py", " and attempt == job.attempt", "")],
    "A broadcast before its commit": [
        (f"{ACTORS}/actors/topic.py", "self.batch.then(self._publish, ", "self._publish(")
    ],
    "A run wakes without the append log": [
        (f"{ACTORS}/records/appends.py", "value + more if len(value) == offset else value", "value")
    ],
    "A repeated write is applied again": [
        (
            f"{RULES}/decide.py",
            "write.number != turn.batch + 1",
            "write.number not in (turn.batch, turn.batch + 1)",
        )
    ],
    "No head check": [("clients/runwire/sync/receiver.py", "follower.check_head(head)", "pass")],
    "A round promoted in two steps": [
        (
            f"{ACTORS}/actors/topic.py",
            "            self._add_step(decision)\n",
            "            kinds = [event.type for event in decision.events]\n"
            "            at = kinds.index('pending_removed') + 1 if 'pending_removed' in kinds else 0\n"
            "            for events in filter(None, (decision.events[:at], decision.events[at:])):\n"
            "                self._add_step(Decision(events))\n",
        )
    ],
    "An unknown tool with no result": [
        (
            f"{RULES}/tools/rounds.py",
            "finish(run, call, CallEvent.MALFORMED, problem)",
            "call.question = 'never asked'",
        )
    ],
    "`spawning` not counted as working": [
        (
            "protocol/runwire_protocol/state.py",
            "any(turn.state not in TERMINAL_STATES for turn in turns)",
            "any(turn.state in ('running', 'waiting') for turn in turns)",
        )
    ],
    "An outbox entry lost at a restart": [
        (f"{ACTORS}/services/outbox.py", "in envelopes:", "in list(envelopes)[1:]:")
    ],
    "A turn takes another person's steering": [
        (f"{RULES}/transcript/who_acts.py", "return len(authors) < 2 and ", "return True or ")
    ],
    "Work goes on after a restore": [(f"{RULES}/decide.py", "restoring.halt(run)", "pass")],
    "A child's narration in its result": [
        (f"{RULES}/transcript/streaming.py", "if not is_narration:", "if True:")
    ],
    "An edit spares background children": [(f"{RULES}/users/cutting.py", "children.disown(run, ", "(run, ")],
    "A report from below goes no further": [
        (f"{RULES}/sub_agents/spawning.py", "for_parent=run.on_task", "for_parent=False")
    ],
    "Steering is not given again": [(f"{RULES}/workers/claiming.py", "steering=job.steering,", "")],
    "A silent turn's checkpoint is stored": [
        (
            f"{RULES}/workers/memory.py",
            'if turn.silent:\n        return\n    run.check_size("The checkpoint"',
            'run.check_size("The checkpoint"',
        )
    ],
    "A pause ends with its worker": [(f"{RULES}/turns/lost_workers.py", " or turn.is_paused", "")],
    "A pause never ends": [
        (f"{RULES}/workers/memory.py", "if turn.is_paused != checkpoint.is_pause:", "if checkpoint.is_pause:")
    ],
    "A deleted run's usage counts to the next": [
        (f"{RULES}/workers/usage.py", " or command.run_key != run.head.run_key:", ":")
    ],
    "A checkpoint of another version": [
        (f"{RULES}/state/stored_path.py", "elif last >= span.first:", "else:")
    ],
    "A deleted message leaves later checkpoints": [
        (
            f"{RULES}/users/deleting_messages.py",
            'places.erase_later(run, facts.later_spans, "memory")',
            "pass",
        )
    ],
    "A dropped version leaves the versions inside it": [
        (f"{RULES}/transcript/versions.py", "insort(found, span)", "pass")
    ],
    "Views keep the old count of versions": [
        (f"{RULES}/users/deleting_messages.py", "run.notify(run.topic, DetailsShifted())", "pass")
    ],
    "A dropped import stays in the transcript": [
        (
            f"{RULES}/transcript/places.py",
            'erase_later(run, [Span(first, last_point(run))], "all")\n    start_span(run)',
            "pass",
        )
    ],
    "A fork skips a message between chunks": [
        (f"{RULES}/long_work/forking.py", "next_point = point\n", "next_point = point + 1\n")
    ],
    "A draft outlives its turn": [(f"{RULES}/turns/start_and_end.py", "drafts.end_all(run, turn)", "pass")],
    "A finished message keeps its old data": [
        (f"{RULES}/transcript/live_data.py", "run.put(keys.place(holder.ordinal), place)", "pass")
    ],
    "The log has an entry a commit after its cause": [
        (
            f"{ACTORS}/actors/topic.py",
            "self.batch = self.ports.log_writer.write(self.space, ",
            "self.batch.then(self.ports.log_writer.write, self.space, ",
        )
    ],
    "The log is not rewound after a lost reply": [(CONSUMER, "if not continues:", "if False:")],
    "The log lacks a deleted run's usage": [
        (
            f"{RULES}/workers/usage.py",
            "    run.log(",
            "    run.exists and command.run_key == run.head.run_key and run.log(",
        )
    ],
    "The log goes to a reader that is not the holder": [
        (CONSUMER, 'backlog.cursor.holder in ("", request.reader) and ', "")
    ],
    "The log expires with no gap": [(CONSUMER, "backlog.cursor.missed = position", "pass")],
}


def planted(edits):
    """The text of each file that a fault changes, by path, with the fault in it."""
    files = {}
    for path, old, new in edits:
        text = files.get(path) or (ROOT / path).read_text()
        assert text.count(old) == 1, f"{path} does not have this exactly once: {old}"
        files[path] = text.replace(old, new)
    return files


def first_catch(name):
    """The first seed that finds a promise broken by a fault, and what it found. It needs a fresh process."""
    with tempfile.TemporaryDirectory() as copy:
        for folder in SOURCES:
            shutil.copytree(ROOT / folder, Path(copy, folder), ignore=shutil.ignore_patterns("__pycache__"))
            sys.path.insert(0, f"{copy}/{folder}")
        for path, text in planted(FAULTS[name]).items():
            Path(copy, path).write_text(text)
        from tests.simulation.simulation import UNHANDLED_ERROR, Simulation

        for seed in range(SEEDS):
            violation = Simulation(seed).run()
            if violation and UNHANDLED_ERROR not in violation:  # a crash may be the edit's own fault
                return f"seed {seed}: {violation[:100]}"
    return None


def main():
    names = [name for name in FAULTS if all(word in name for word in sys.argv[1:])]
    missed = 0
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        for name, catch in zip(names, pool.map(first_catch, names), strict=True):
            print(f"{name}: {f'caught by {catch}' if catch else 'NOT CAUGHT'}", flush=True)
            missed += not catch
    print(f"{len(names) - missed} caught, {missed} not caught")
    return missed > 0


if __name__ == "__main__":
    sys.exit(main())
