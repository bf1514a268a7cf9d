"""`runwire tail`: a run's recent transcript, and then all that happens in it."""

from runwire import RunwireError
from runwire_cli.commands.options import TIMEOUT_S, DataFolder, Json, RunId, Space, Timeout, Url, connect
from runwire_cli.output.reader import next_state, watching
from runwire_cli.output.screen import Screen
from runwire_cli.output.terminal import print_json, say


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
            screen, state = Screen(run), None
            try:
                while True:
                    await screen.draw(state := await next_state(view, state))
            except RunwireError as error:
                if error.code != "not_found":
                    raise
            finally:
                screen.close()
            say(f"Run {run_id!r} was deleted.")
