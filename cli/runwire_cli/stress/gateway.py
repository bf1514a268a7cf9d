"""The process of a gateway, for a cluster or someone else's broker. Our single broker has one inside."""

from runwire_broker import Gateway
from runwire_broker.gateway.hosting import hosting
from runwire_cli.service import tune_process, until_signalled
from runwire_cli.stress.child import Child


async def main(child: Child) -> None:
    setup = child.setup
    async with hosting(Gateway(setup.url, **setup.settings), setup.settings["http"]):
        await child.obey(setup.url)


if __name__ == "__main__":
    child = Child()
    tune_process()
    until_signalled(main(child))
