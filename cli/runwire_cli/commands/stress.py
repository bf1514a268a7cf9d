"""`runwire stress`: the command's flags. The stress run itself is in `runwire_cli.stress`."""

import asyncio
import random
from typing import Annotated

import typer

from runwire.config.extras import needs
from runwire_cli.commands.options import DataFolder, Json, find_broker
from runwire_cli.output import logs
from runwire_cli.output.terminal import print_json
from runwire_cli.stress.options import (
    CLUSTER_FAULTS,
    LONG_RUN_S,
    MAX_MEMORY_MIB,
    MAX_WAIT_S,
    OUTAGES,
    OVERLOADS,
    SINGLE_BROKER_FAULTS,
    StressOptions,
)


def stress(
    runs: Annotated[int, typer.Option(min=1, help="Conversations at once.")] = 8,
    children: Annotated[int, typer.Option(min=0, max=20_000, help="Sub-agents in a big tree.")] = 50,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Worker processes.")] = 2,
    viewers: Annotated[int, typer.Option(min=1, max=64, help="Viewer processes.")] = 2,
    nodes: Annotated[
        int | None, typer.Option(min=2, max=9, help="Start PostgreSQL and this many nodes, not one broker.")
    ] = None,
    seconds: Annotated[int, typer.Option(min=1, help="How long to start new conversations.")] = 25,
    seed: Annotated[int | None, typer.Option(help="Repeats the choices, though not the timing.")] = None,
    faults: Annotated[
        str | None,
        typer.Option(
            metavar="KINDS",
            help=f"all, none, or some of outages, overloads, {', '.join(OUTAGES + OVERLOADS)}.",
            show_default=f"all, or outages in a run under {LONG_RUN_S} seconds",
        ),
    ] = None,
    max_wait_s: Annotated[
        float, typer.Option(min=0, help="The longest that the quiet space may wait. 0 judges no time.")
    ] = MAX_WAIT_S,
    max_memory_mib: Annotated[
        int, typer.Option(min=0, max=2**30, help="The most memory that a process may take. 0 is no cap.")
    ] = MAX_MEMORY_MIB,
    # RUNWIRE_URL is not read, because it must not turn a self-contained run into load on a broker in use.
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="Load this broker or cluster instead, without faults."),
    ] = None,
    data: DataFolder = None,
    json: Json = False,
) -> None:
    """Put real processes under load and faults, and judge the promises."""
    seed = random.randrange(10**6) if seed is None else seed
    url = url if data is None else find_broker(url, data)
    if nodes and url is not None:
        raise typer.BadParameter("with --url no node is started.", param_hint="--nodes")
    if faults is None:
        faults = "none" if url is not None else "all" if seconds >= LONG_RUN_S else "outages"
    kinds = _parse_faults(faults, url, CLUSTER_FAULTS if nodes else SINGLE_BROKER_FAULTS)
    options = StressOptions(
        runs, children, workers, viewers, seconds, seed, kinds, url, nodes or 0, max_wait_s, max_memory_mib
    )
    if nodes:
        with needs("postgres"):
            import psycopg  # noqa: F401

        from runwire_cli.harness.local_postgres import require_server

        require_server()

    # These are slow to import, and no other command should wait for them.
    from runwire_cli.stress.report import print_report
    from runwire_cli.stress.runner import run_stress

    logs.configure("error")
    try:
        report = asyncio.run(run_stress(options))
    except asyncio.CancelledError:  # SIGTERM cancels the run
        raise typer.Exit(143) from None
    (print_json if json else print_report)(report)
    raise typer.Exit(0 if report.ok else 1)


def _parse_faults(faults: str, url: str | None, outages: tuple[str, ...]) -> tuple[str, ...]:
    """Return the kinds of fault that --faults names, with groups such as `all` expanded.

    `outages` are the kinds that the system under test can have: those of one broker, or of a cluster.
    """
    if faults == "none":
        return ()
    if url is not None:
        raise typer.BadParameter("with --url nothing is killed, paused or dropped.", param_hint="--faults")
    known = outages + OVERLOADS
    system = "one broker" if outages is SINGLE_BROKER_FAULTS else "a cluster"
    groups = {"all": known, "outages": outages, "overloads": OVERLOADS}
    kinds = [kind for name in map(str.strip, faults.split(",")) for kind in groups.get(name, [name])]
    for kind in kinds:
        if kind not in known:
            raise typer.BadParameter(
                f"{kind!r} is no fault of {system}. "
                f"Give all, none, or some of outages,overloads,{','.join(known)}.",
                param_hint="--faults",
            )
    return tuple(kind for kind in known if kind in kinds)
