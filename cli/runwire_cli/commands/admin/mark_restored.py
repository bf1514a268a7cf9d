"""`runwire mark-restored`: halts unfinished work in a store that was put back without `runwire restore`."""

from runwire_broker.settings import Settings
from runwire_broker.store import backups
from runwire_cli.commands.settings_flags import with_settings

RESTORE_NOTE = "When a broker next starts, unfinished turns will fail and queues will be held."


@with_settings("data", "store", "partitions")
def mark_restored(settings: Settings) -> None:
    """Keep unfinished work from going on in a store that you have put back. Run it before any broker."""
    backups.mark_restored(settings)
    print(RESTORE_NOTE)
