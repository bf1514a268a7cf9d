"""`runwire mark-restored`: for a store that was put back by other means than `runwire restore`."""

from runwire_broker.settings import Settings
from runwire_broker.store import backups
from runwire_cli.commands.configured import configured

HALTED = "When a broker next starts, unfinished turns will fail and queues will be held."


@configured("data", "store", "partitions")
def mark_restored(settings: Settings) -> None:
    """Keep unfinished work from going on in a store that you have put back. Run it before any broker."""
    backups.mark_restored(settings)
    print(HALTED)
