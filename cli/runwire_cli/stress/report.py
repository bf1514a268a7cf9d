"""Makes the report of a stress run, which is printed as JSON or as tables."""

from collections.abc import Iterable

from msgspec import Struct
from rich.console import Console
from rich.table import Table

from runwire_cli.output.terminal import one_line
from runwire_cli.stress.judging import measurements
from runwire_cli.stress.judging.judge import PROMISES
from runwire_cli.stress.options import StressOptions
from runwire_cli.stress.state import CONVERSATIONS_AUDITED, SENDS_ACKNOWLEDGED, StressState

ENTRY_CHANGES = ("created", "removed", "promoted")
NODE_COUNTS = (SENDS_ACKNOWLEDGED, CONVERSATIONS_AUDITED)


class PromiseVerdict(Struct):
    """The outcome for one promise: `kept`, `violated`, or `undecided` if another was violated first."""

    number: int
    promise: str
    verdict: str
    checks: int
    violations: list[str]


class StressReport(Struct):
    """All that a stress run found. The fields are those of the --json output."""

    ok: bool
    options: StressOptions
    spaces: tuple[str, ...]
    seconds: float
    promises: list[PromiseVerdict]
    entries: dict[str, dict[str, int]]
    faults: dict[str, int]
    nodes: dict[str, dict[str, int]]
    counts: dict[str, int]
    change_log: dict[str, int]
    latency_ms: dict[str, dict[str, float]]
    quiet_latency_ms: dict[str, dict[str, float]]
    quiet_worst: list[dict[str, object]]
    peak_mib: dict[str, int]
    broker_lives: dict[str, dict[str, float]]
    broker_memory: dict[str, list[measurements.MemorySample]]
    store_bytes: int | None


def build_report(stress: StressState, store_bytes: int | None) -> StressReport:
    """Make the report of a stress run that has ended, after a last check of the brokers' memory."""
    lives = {name: measurements.memory_summary(samples) for name, samples in sorted(stress.memory.items())}
    if not stress.options.overloads:  # overloads move memory up and down, so then only its cap is judged
        for life in lives.values():
            stress.judge.check_memory_growth(life)
    ok = not stress.violations
    verdicts = []
    for number, promise in PROMISES.items():
        violations = stress.violations.get(number, [])
        verdict = "violated" if violations else "kept" if ok else "undecided"
        verdicts.append(PromiseVerdict(number, promise, verdict, stress.judge.checks[number], violations))
    loggers = [process.name for role in ("broker", "viewer") for process in stress.processes[role]]
    names = {node.setup.url: node.name for node in stress.processes["broker"] if stress.options.nodes}
    urls = dict.fromkeys([*names, *stress.served, *stress.map().nodes])
    return StressReport(
        ok=ok,
        options=stress.options,
        spaces=stress.all_spaces,
        seconds=round(stress.elapsed_s, 1),
        promises=verdicts,
        entries={
            name: {change: stress.entries[name][change] for change in ENTRY_CHANGES} for name in loggers
        },
        faults=stress.faults,
        nodes={names.get(url, url): {what: stress.served[url][what] for what in NODE_COUNTS} for url in urls},
        counts=dict(sorted(stress.counts.items())),
        change_log=stress.ledger.figures(),
        latency_ms={name: measurements.percentiles(buckets) for name, buckets in stress.latencies_ms.items()},
        quiet_latency_ms={
            name: measurements.percentiles(buckets) for name, buckets in stress.quiet_latencies_ms.items()
        },
        quiet_worst=[wait._asdict() for wait in sorted(stress.quiet_worst.values(), reverse=True)],
        peak_mib=dict(sorted(stress.peaks_mib.items())),
        broker_lives=lives,
        broker_memory=dict(stress.memory),
        store_bytes=store_bytes,
    )


def print_report(report: StressReport) -> None:
    """Print a report as tables for a person, with the violations and the overall verdict last."""
    _print_table(["Load", "count"], report.counts.items())
    _print_table(["Fault", "times"], report.faults.items())
    _print_table(["Node", *NODE_COUNTS], ([node, *row.values()] for node, row in report.nodes.items()))
    _print_table(
        ["Pending entries", *ENTRY_CHANGES],
        ([name, *row.values()] for name, row in report.entries.items()),
    )
    print("A view that takes a snapshot skips the entries that came and went meanwhile. A killed viewer's")
    print("successor counts the open ones again, and a killed broker may not have logged its last commit.\n")
    _print_table(["Change log", "count"], report.change_log.items())
    _print_table(
        ["Latency in ms, faults included", "count", "p50", "p90", "p99", "max"],
        ([name.replace("_", " "), *row.values()] for name, row in report.latency_ms.items()),
    )
    _print_table(
        ["Quiet space in ms, no outages", "count", "p50", "p90", "p99", "max"],
        ([name, *row.values()] for name, row in report.quiet_latency_ms.items()),
    )
    _print_table(
        ["Quiet space's longest wait during", "seconds", "for"],
        ([wait["faults"], f"{wait['seconds']:.2f}", wait["what"]] for wait in report.quiet_worst),
    )
    _print_table(["Process", "peak MiB"], report.peak_mib.items())
    longest = sorted(report.broker_lives.items(), key=lambda life: -life[1]["seconds"])[:5]
    _print_table(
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
    _print_table(
        ["Promise", "checks", "verdict"],
        ([f"{each.number}. {each.promise}", each.checks, each.verdict] for each in report.promises),
    )
    for each in report.promises:
        for violation in each.violations:
            print(f"Promise {each.number}: {one_line(violation)}")
    outcome = "No violation in" if report.ok else "A promise was violated after"
    print(f"{outcome} {report.seconds:g} s, with --seed {report.options.seed}.", flush=True)


def _print_table(heads: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a table with all columns but the first aligned right. A table without rows is left out."""
    table = Table(heads[0], box=None, pad_edge=False)
    for head in heads[1:]:
        table.add_column(head, justify="right")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, str) else f"{cell:,}".removesuffix(".0") for cell in row))
    if table.rows:
        Console(markup=False, highlight=False).print(table, "")
