"""The last word on a simulation: once all is quiet, what is stored must be whole and agree with itself."""

import re
from collections import Counter

from msgspec import msgpack

import runwire
from runwire_actors.records.keys import HEAD, LEFT_OVER_OWNERS
from runwire_protocol.ids import is_within, parent_of
from tests.simulation import checker as promise
from tests.simulation.network import LONGEST_DELAY_S
from tests.support.leftovers import leftovers


async def read_everything(checker, client):
    """Each run's row, snapshot and whole transcript, by id. The other ways to read them must agree."""
    found = {}
    for row in await client.list_runs(limit=10_000):
        run = client.run(row.id)
        state, history = await run.state(), await run.history(limit=10_000)
        checker.check_window(state, history)
        for message in [message for message in history if message.version_count > 1]:
            versions = await run.versions(message.id)
            agree = len(versions) == message.version_count and versions[message.version - 1] == message
            checker.require(agree, promise.ONE_TREE, message, "is one of", versions)
        found[row.id] = row, state, [await run.message(m.id) if m.dropped_chars else m for m in history]
    listed = {row.id for row in await client.list_runs(labels={"a": "x"})}
    labelled = {id for id, (_, state, _) in found.items() if state.labels.get("a") == "x"}
    checker.require(listed == labelled, promise.CONVERGES, "a label lists", listed, "and not", labelled)
    return found


def check_runs(checker, runs):
    require = checker.require
    for id, (row, state, messages) in runs.items():
        checker.saw(f"run/{id}", state)
        require(
            state.activity == row.activity == "idle", promise.LOOKS_WORKING, id, "is not idle:", row, state
        )
        require(state.live_below == row.live_below == 0, promise.LOOKS_WORKING, id, "has work below:", row)
        require(
            row.pending_count == len(state.pending), promise.CONVERGES, row, "disagrees with", state.pending
        )
        stuck = [
            e for e in state.pending if e.kind == "tool_result" or not (state.held or e.kind == "context")
        ]
        require(not stuck, promise.NOT_STRANDED, id, "still has", stuck)
        parts = [part for message in messages for part in message.parts]
        calls = Counter(part.id for part in parts if isinstance(part, runwire.ToolCall))
        results = Counter(part.call_id for part in parts if isinstance(part, runwire.ToolResult))
        require(calls == results and set(calls.values()) <= {1}, promise.NOT_STRANDED, calls, "gave", results)
        checker.check_transcript(id, messages, {message for run, message in checker.deleted if run == id})
        require(parent_of(id) in (None, *runs), promise.NOT_STRANDED, id, "outlived its parent")
        below = [child for child_id, (_, child, _) in runs.items() if parent_of(child_id) == id]
        shown = {(child.run_id, child.activity) for child in state.children}
        require(shown == {(child.id, "idle") for child in below}, promise.LOOKS_WORKING, id, "shows", shown)
        spent = sum(child.usage.input_tokens for child in below)
        require(state.usage.input_tokens >= spent, promise.STORED, id, "lost its children's usage")
        _check_answers(checker, messages, may_be_cut=promise.may_be_edited(id) and "~" not in id)


def _check_answers(checker, messages, may_be_cut):
    """A completed turn has all that its last attempt wrote, unless an edit cut it at a steering message."""
    for message in messages:
        if message.role == "assistant":
            checker.check_text(message)
    for turn in filter(None, map(checker.turns.get, dict.fromkeys(message.turn_id for message in messages))):
        plans = [p.value for m in messages if m.turn_id == turn.id for p in m.parts if p.type == "data"]
        checker.require(len(plans) <= 1, promise.CONVERGES, turn, "has its plan twice:", plans)
        if turn.state == "completed" and not may_be_cut:
            text = "".join(m.text for m in messages if m.turn_id == turn.id and m.role == "assistant")
            works = [work for work in checker.works if (work.turn, work.attempt) == (turn.id, turn.attempt)]
            checker.require(len(works) == 1, promise.NO_STALE_WRITE, turn, "was run", len(works), "times")
            checker.require(
                works and text.endswith("".join(works[0].text[works[0].retracted :])),
                promise.STORED,
                turn,
                "has",
                text,
            )
            if works and works[0].plan:
                checker.require(plans == [works[0].plan], promise.STORED, turn, "has the plan", plans)


def check_reports(checker, runs):
    """No report outlives an edit of what it came of, and a child's answer to one has gone up in turn."""
    for id, (_, state, messages) in runs.items():
        reports = [m.text for m in messages if m.role == "context" and m.agent]
        reports += [entry.text for entry in state.pending if entry.kind == "subagent"]
        for number in set(re.findall(r"w(\d+):", "".join(reports))):
            cause = checker.works[int(number)].spawner.message
            is_kept = cause in {message.id for message in messages} | checker.maybe_deleted
            checker.require(is_kept, promise.NO_STALE_WRITE, id, "has a report that came of", cause)
        for text in _answers_to_reports(checker, runs, id):
            checker.seen["report passed up"] += 1
            is_there = any(report.endswith(text[-checker.limits.buffer_chars :]) for report in reports)
            checker.require(is_there, promise.NOT_STRANDED, id, "never heard", repr(text))


def _answers_to_reports(checker, runs, parent):
    """But for those that a stop or an edit may have crossed, or that came of a person's message."""
    with_people = {work.run for work in checker.works if work.cause == "person"}
    for work in checker.works:
        if work.cause != "report" or parent_of(work.run) != parent or work.run in with_people:
            continue
        if parent in ("solo", "council") and work.began > checker.stopped_at.get(parent, 0) + LONGEST_DELAY_S:
            own = [m for m in runs[work.run][2] if m.turn_id == work.turn]
            if own and own[-1].role == "assistant" and checker.turns[work.turn].state == "completed":
                yield own[-1].text


def check_usage(checker, runs, disk):
    """A run has been counted no more than the turns of its own tree reported, and none of a deleted run's."""
    keys = {id: msgpack.decode(disk.rows["default", f"run/{id}", HEAD][0])["key"] for id in runs}
    for id, (_, state, _) in runs.items():
        reported = sum(checker.usage[key] for other, key in keys.items() if is_within(other, id))
        checker.require(state.usage.input_tokens <= reported, promise.ANOTHER_RUN, id, "has", state.usage)


def check_promised(checker, runs, promised):
    for sent in promised:
        if not promise.may_be_edited(sent.run) and sent.id not in checker.recalled:
            _, state, messages = runs[sent.run]
            ids = [item.id for item in (*messages, *state.pending)]
            checker.require(
                ids.count(sent.id) == 1, promise.STORED, sent.id, "is there", ids.count(sent.id), "times"
            )
            parts = {message.id: message.parts for message in messages}
            lost = [message for message in sent.answer or () if parts.get(message.id) != message.parts]
            checker.require(not lost, promise.STORED, "the answer", lost, "is gone")


def check_erased(checker, disk):
    """No record of a run has the text of a user's message that was deleted in it."""
    for (run, _), text in checker.deleted.items():
        if text in checker.writers:
            rows = [
                key for key, row in disk.rows.items() if key[1] == f"run/{run}" and text.encode() in row[0]
            ]
            checker.require(not rows, promise.ERASED, repr(text), "is still in", rows)


def check_nothing_is_left(checker, runtime, disk):
    kept = [
        key for key in disk.rows if key[1] in LEFT_OVER_OWNERS or key[2].startswith(("delta/", "outcome/"))
    ]
    kept += disk.append_log + leftovers({key: value for key, (value, _) in disk.rows.items()})
    checker.require(not kept, promise.BOUNDED, "the store still has", kept)
    held = [*runtime.actors, *runtime.run_ports.working_children.by_tree, *runtime.dispatcher._tickets]
    checker.require(not held, promise.BOUNDED, "the broker still holds", held)
