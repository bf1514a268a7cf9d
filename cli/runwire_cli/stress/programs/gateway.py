"""The stress program for a gateway, in front of a cluster or of a broker that was given by --url.

The single broker that a stress run starts has a gateway inside, and needs none.
"""

from runwire_broker import Gateway
from runwire_broker.gateway.hosting import hosting
from runwire_cli.service import tune_process, until_signalled
from runwire_cli.stress.control.program_context import ProgramContext


async def main(context: ProgramContext) -> None:
    setup = context.setup
    async with hosting(Gateway(setup.url, **setup.settings), setup.settings["http"]):
        await context.serve_orders(setup.url)


if __name__ == "__main__":
    context = ProgramContext()
    tune_process()
    until_signalled(main(context))
