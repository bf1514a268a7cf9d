"""`runwire tail`: prints a run's recent transcript, and then all that happens in the run."""

from runwire import RunwireError
from runwire_cli.commands.options import TIMEOUT_S, DataFolder, Json, RunId, Space, Timeout, Url, connect
from runwire_cli.output.run_printer import RunPrinter
from runwire_cli.output.terminal import print_json, say
from runwire_cli.output.watching import next_state, watching


async def tail(
    run_id: RunId,
    url: Url = None,
    data: DataFolder = None,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Print a run's recent messages, and follow it. With --json, one event a line."""
    async with connect(url, data, space, timeout_s) as client:
        run = client.run(run_id)
        async with watching(run) as view:
            if json:
                async for event in view:
                    print_json(event)
                return
            printer = RunPrinter(run)
            state = None
            try:
                while True:
                    state = await next_state(view, state)
                    await printer.draw(state)
            except RunwireError as error:
                if error.code != "not_found":
                    raise
            finally:
                printer.close()
            say(f"Run {run_id!r} was deleted.")
