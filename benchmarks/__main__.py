"""Measure, and rewrite the tables of docs/performance.md: `python -m benchmarks [PART ...]`."""

import asyncio
import re
import sys
from pathlib import Path

from msgspec.structs import astuple

from benchmarks import alone, change_log, chart, cluster, console, tree, versus, webhooks
from benchmarks.conversations import table as conversations
from benchmarks.gateway import trial as gateway
from benchmarks.growth import trial as growth
from benchmarks.growth.cases import CASES
from benchmarks.rivals import trial as rivals
from benchmarks.rivals.servers import WITH_GRAPH, WITHOUT_GRAPH
from benchmarks.tables import Rows, markdown, number, ratio

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
REDIS = ("Redis, plain", "Redis, joined", "Redis, synced")


async def against_rivals() -> Rows:
    medians = await rivals.measure()
    first = "First token, ms"
    rows = [["At once", "System", "CPU for a token, µs", first, "p50, ms", "p99, ms", "Last token, s"]]
    rows[0] += ["runwire's CPU to this", "runwire's first token to this"]
    for index, load in enumerate(rivals.LOADS):
        label = str(load)
        for setups in (WITH_GRAPH, WITHOUT_GRAPH):
            ours = medians[next(iter(setups))][index]
            for name in setups:
                figures = medians[name][index]
                ratios = [ratio(ours.servers_us, figures.servers_us), ratio(ours.first_ms, figures.first_ms)]
                rows.append(
                    [label, name, *map(number, astuple(figures)), *(["", ""] if figures is ours else ratios)]
                )
                label = ""
    return rows


async def against_peers() -> Rows:
    medians = await versus.measure()
    rows, panels = [["Work", *medians["firehose"], "runwire to synced Redis", "To the best Redis"]], []

    def row(title: str, work: str, field: str, *, drawn: bool = False) -> None:
        values = {name: getattr(figures, field) for name, figures in medians[work].items()}
        values = {name: 1000 * value if field == "seconds" else value for name, value in values.items()}
        best = (max if field == "deltas_per_s" else min)(values[name] for name in REDIS)
        ratios = (ratio(values["runwire"], theirs) for theirs in (values["Redis, synced"], best))
        rows.append([title, *map(number, values.values()), *ratios])
        if drawn:
            panels.append((title, values))

    row("100 runs of 2,000 deltas, flat out: deltas a second", "firehose", "deltas_per_s", drawn=True)
    row("The same, with an await before every delta", "trickle", "deltas_per_s")
    row("50 runs at 50 deltas a second: p99, ms", "few", "p99_ms")
    row("200 runs at 50 deltas a second: p50, ms", "steady", "p50_ms")
    row("200 runs at 50 deltas a second: p99, ms", "steady", "p99_ms", drawn=True)
    row("1,000 runs at 50 a second: deltas a second", "crowd", "deltas_per_s")
    row("1,000 runs at 50 a second: p99, ms", "crowd", "p99_ms", drawn=True)
    row("Joining an answer of 20,000 deltas: ms", "join", "seconds", drawn=True)
    chart.draw(panels, PAGE.with_suffix(".svg"))
    return rows


async def on_postgres() -> Rows:
    medians, servers = await cluster.measure(), "CPU for a delta, µs: brokers and PostgreSQL"
    rows = [["Work", "Figure", *medians["firehose"], "One node to SQLite", "Three nodes to one"]]

    def add_on_nodes(label: str, title: str, one: float, three: float) -> None:
        rows.append([label, title, "", number(one), number(three), "", ratio(three, one)])

    for work, label in [("firehose", "100 runs, flat out"), ("paced", "100 runs at 50 deltas a second")]:
        for title, field in [
            ("Deltas a second", "deltas_per_s"),
            ("Write to view, p50, ms", "p50_ms"),
            ("Write to view, p99, ms", "p99_ms"),
            (servers, "servers_us"),
            ("The worker's and the two viewers'", "clients_us"),
        ]:
            sqlite, one, three = values = [getattr(figures, field) for figures in medians[work].values()]
            rows.append([label, title, *map(number, values), ratio(one, sqlite), ratio(three, one)])
            label = ""
        written = [await cluster.rows_per_delta(nodes, cluster.WORKS[work]) for nodes in (1, 3)]
        add_on_nodes("", "Rows written for a delta", *written)
    few, many = (figures.servers_us for figures in (await cluster.measure_growth()).values())
    add_on_nodes(f"{cluster.RUNS_PER_NODE} such runs for each node", servers, few, many)
    return rows


async def for_sizing() -> Rows:
    costs, takeover_s = await cluster.costs(), max([await cluster.takeover_s() for _ in range(5)])
    return [
        ["", "Figure"],
        ["From `kill -9` of a node until its answer goes on, s", number(takeover_s)],
        ["A new run and one short turn: the node's CPU, µs", number(costs.node_us_per_turn)],
        ["The same: PostgreSQL's CPU, µs", number(costs.postgres_us_per_turn)],
        ["The same: stored with indexes and receipts, KiB", number(costs.stored_kib_per_run)],
        ["A live run that waits: the node's memory, KiB", number(costs.kib_per_live_run)],
        ["The same: the node's CPU in each second, µs", number(costs.us_per_live_run_second)],
        ["The same: time to wake it when a node takes it over, µs", number(costs.us_to_take_over_a_run)],
        [
            f"Taking over {cluster.RUNS:,} of them: time to the first command, s",
            number(costs.first_command_s),
        ],
    ]


async def trees() -> Rows:
    figures = await tree.measure(10_000)
    return [
        ["10,000 sub-agents", "Figure"],
        ["Time to the root's answer, s", number(figures.seconds)],
        ["The root's snapshot with every child live, KiB", number(figures.snapshot_kib)],
        ["Time to stop the tree, s", number(figures.stop_s)],
        ["Another space's send, p99 without the tree, ms", number(figures.quiet_p99_ms)],
        ["The same while the tree runs, ms", number(figures.beside_p99_ms)],
    ]


async def on_its_own() -> Rows:
    first, later = await alone.kib_per_evicted_run()
    return [
        ["", "Figure"],
        ["Send to first delta at a view, median, ms", number(await alone.send_to_first_delta_ms())],
        ["Turns a second, in 50 runs at once", number(await alone.turns_per_s())],
        ["The broker's memory for a live run, KiB", number(await alone.kib_per_live_run())],
        ["For an evicted run, over the first 10,000, KiB", number(first)],
        ["The same over the next 10,000, KiB", number(later)],
        ["Starting on one stored run, s", number(await alone.start_s(1))],
        ["Starting on 100,000 stored runs, s", number(await alone.start_s(100_000))],
    ]


async def at_ten_times() -> Rows:
    costs = ["CPU, ms", "At ten times", "Peak, MiB", "At ten times"]
    rows = [["What grows", "Size", "Job", "Its work", *costs, "Growth"]]
    for case in CASES:
        label = [case.title, f"{case.usual_size:,}"]
        for job, (few, many) in growth.measure(case).items():
            figures = few.cpu_ms, many.cpu_ms, max(few.peak_mib, 1), max(many.peak_mib, 1)
            factor = max(figures[1] / figures[0], figures[3] / figures[2] if few.grows else 0)
            work = "tenfold" if few.grows else "the same"
            rows.append([*label, job, work, *map(number, figures), f"{factor:.2f}"])
            label = ["", ""]
    return rows


async def through_the_gateway() -> Rows:
    rows = [["Viewers and runs", "Figure", "runwire", "Redis relay", "runwire to the relay"]]
    for crowd, medians in (await gateway.measure()).items():
        label = f"{crowd.viewers:,} over {crowd.work.runs}"
        for title, field in [
            ("Write to viewer, p50, ms", "p50_ms"),
            ("Write to viewer, p99, ms", "p99_ms"),
            ("Deliveries a second", "deliveries_per_s"),
            ("Deliveries in a frame", "per_frame"),
            ("CPU for a delivery, µs: the ASGI process", "asgi_us"),
            ("The same, with broker or Redis, and producer", "servers_us"),
            ("The viewers' own", "viewers_us"),
            ("Cores busy, all processes", "cores"),
            ("Memory for a connection, KiB", "connection_kib"),
        ]:
            ours, theirs = (getattr(figures, field) for figures in medians.values())
            rows.append([label, title, number(ours), number(theirs), ratio(ours, theirs)])
            label = ""
    return rows


async def to_front_ends() -> Rows:
    medians = await gateway.measure_routes()
    native = medians["Native SSE"]
    rows = [["Route", "Deltas a second", "In an event", "The gateway's CPU for one, µs", "Ratio to native"]]
    for name, figures in medians.items():
        to_native = ratio(figures.deliveries_per_s, native.deliveries_per_s)
        shown = map(number, (figures.deliveries_per_s, figures.per_frame, figures.asgi_us))
        rows.append([name, *shown, "" if figures is native else to_native])
    return rows


async def in_the_console() -> Rows:
    rows = [["The answer", "At 10,000 characters, ms", "Just under 400,000", "Just over", "Growth"]]
    for shape, (early, *late) in (await console.measure()).items():
        rows.append([shape, *map(number, (early, *late)), ratio(max(late), early)])
    return rows


PARTS = {
    "rivals": against_rivals,
    "versus": against_peers,
    "gateway": through_the_gateway,
    "front_ends": to_front_ends,
    "console": in_the_console,
    "cluster": on_postgres,
    "sizing": for_sizing,
    "tree": trees,
    "alone": on_its_own,
    "growth": at_ten_times,
    "conversations": conversations.measure,
    "change_log": change_log.measure,
    "webhooks": webhooks.measure,
}


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from: {', '.join(PARTS)}.")
    for name in sys.argv[1:] or PARTS:
        table = markdown(asyncio.run(PARTS[name]()))
        print(table, flush=True)
        marks = rf"(<!-- measured: {name} -->\n).*?(<!-- end -->)"
        PAGE.write_text(re.sub(marks, rf"\g<1>{table}\g<2>", PAGE.read_text(), flags=re.DOTALL))


main()
