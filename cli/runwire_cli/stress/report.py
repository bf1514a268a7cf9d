"""What a stress run found, for a program and for a person."""

from collections.abc import Iterable

from msgspec import Struct
from rich.console import Console
from rich.table import Table

from runwire_cli.output.terminal import one_line
from runwire_cli.stress import figures
from runwire_cli.stress.judge import PROMISES
from runwire_cli.stress.options import Options
from runwire_cli.stress.stage import Stage

CHANGES = ("created", "removed", "promoted")
SERVICES = ("sends acknowledged", "conversations audited")


class Verdict(Struct):
    number: int
    promise: str
    verdict: str
    checks: int
    violations: list[str]


class Report(Struct):
    ok: bool
    options: Options
    spaces: tuple[str, ...]
    seconds: float
    promises: list[Verdict]
    entries: dict[str, dict[str, int]]
    faults: dict[str, int]
    nodes: dict[str, dict[str, int]]
    counts: dict[str, int]
    latency_ms: dict[str, dict[str, float]]
    quiet_latency_ms: dict[str, dict[str, float]]
    quiet_worst: list[dict[str, object]]
    peak_mib: dict[str, int]
    broker_lives: dict[str, dict[str, float]]
    broker_memory: dict[str, list[figures.Sample]]
    store_bytes: int | None


def report(stage: Stage, store_bytes: int | None) -> Report:
    lives = {name: figures.life(samples) for name, samples in sorted(stage.memory.items())}
    if not stage.options.overloads:  # which move it up and down, so only the cap is judged
        for life in lives.values():
            stage.judge.memory(life)
    ok = not stage.violations
    verdicts = []
    for number, promise in PROMISES.items():
        violations = stage.violations.get(number, [])
        verdict = "violated" if violations else "kept" if ok else "undecided"
        verdicts.append(Verdict(number, promise, verdict, stage.judge.checks[number], violations))
    sides = [process.name for role in ("broker", "viewer") for process in stage.processes[role]]
    names = {node.setup.url: node.name for node in stage.processes["broker"] if stage.options.nodes}
    urls = dict.fromkeys([*names, *stage.served, *stage.map().nodes])
    return Report(
        ok,
        stage.options,
        stage.all_spaces,
        round(stage.elapsed, 1),
        verdicts,
        {side: {change: stage.entries[side][change] for change in CHANGES} for side in sides},
        stage.faults,
        {names.get(url, url): {what: stage.served[url][what] for what in SERVICES} for url in urls},
        dict(sorted(stage.counts.items())),
        {name: figures.percentiles(buckets) for name, buckets in stage.latencies_ms.items()},
        {name: figures.percentiles(buckets) for name, buckets in stage.quiet_latencies_ms.items()},
        [wait._asdict() for wait in sorted(stage.quiet_worst.values(), reverse=True)],
        dict(sorted(stage.peaks_mib.items())),
        lives,
        dict(stage.memory),
        store_bytes,
    )


def show(report: Report) -> None:
    _table(["Load", "count"], report.counts.items())
    _table(["Fault", "times"], report.faults.items())
    _table(["Node", *SERVICES], ([node, *row.values()] for node, row in report.nodes.items()))
    _table(["Pending entries", *CHANGES], ([side, *row.values()] for side, row in report.entries.items()))
    print("A view that takes a snapshot skips the entries that came and went meanwhile. A killed viewer's")
    print("successor counts the open ones again, and a killed broker may not have logged its last commit.\n")
    _table(
        ["Latency in ms, faults included", "count", "p50", "p90", "p99", "max"],
        ([name.replace("_", " "), *row.values()] for name, row in report.latency_ms.items()),
    )
    _table(
        ["Quiet space in ms, no outages", "count", "p50", "p90", "p99", "max"],
        ([name, *row.values()] for name, row in report.quiet_latency_ms.items()),
    )
    _table(
        ["Quiet space's longest wait during", "seconds", "for"],
        ([wait["faults"], f"{wait['seconds']:.2f}", wait["what"]] for wait in report.quiet_worst),
    )
    _table(["Process", "peak MiB"], report.peak_mib.items())
    longest = sorted(report.broker_lives.items(), key=lambda life: -life[1]["seconds"])[:5]
    _table(
        [
            "Broker's memory, longest lives",
            "from s",
            "for s",
            "first half MiB",
            "second half MiB",
            "peak MiB",
        ],
        ([name, *life.values()] for name, life in longest),
    )
    _table(
        ["Promise", "checks", "verdict"],
        ([f"{each.number}. {each.promise}", each.checks, each.verdict] for each in report.promises),
    )
    for each in report.promises:
        for words in each.violations:
            print(f"Promise {each.number}: {one_line(words)}")
    outcome = "No violation in" if report.ok else "A promise was violated after"
    print(f"{outcome} {report.seconds:g} s, with --seed {report.options.seed}.", flush=True)


def _table(heads: list[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(heads[0], box=None, pad_edge=False)
    for head in heads[1:]:
        table.add_column(head, justify="right")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, str) else f"{cell:,}".removesuffix(".0") for cell in row))
    if table.rows:
        Console(markup=False, highlight=False).print(table, "")
