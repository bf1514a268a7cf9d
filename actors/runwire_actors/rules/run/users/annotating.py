"""A person's annotations of a message, such as a vote."""

from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.types import MessagePlace
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.transcript import changed_details
from runwire_protocol.content.labels import Annotations, merged_annotations
from runwire_protocol.conversation_commands import Annotate


async def read_annotations(store: RunStore, command: Annotate) -> tuple[MessagePlace, Annotations] | None:
    """Read a placed message's place and its annotations, or give None for a message that is still pending."""
    if command.id in store.run.entries:
        return None
    place = (await store.named_places(command.id))[-1]
    return place, await store.get(keys.annotations(place.ordinal), Annotations) or {}


def annotate(run: LoadedRun, command: Annotate, placed: tuple[MessagePlace, Annotations] | None) -> None:
    """Merge changes into a message's annotations. Views see a pending message's once it is promoted."""
    if placed:
        place, old = placed
        annotations = merged_annotations(old, command.annotations)
        changed_details.set_annotations(run, place, annotations)
        run.log("transcript_changed", run.author, message_id=place.id)
    else:
        entry = run.entries[command.id]
        annotations = merged_annotations(entry.message.annotations, command.annotations)
        entry.message = replace(entry.message, annotations=annotations)
        run.save(entry)
        run.window.reserve(entry.message)


def adds(command: Annotate, placed: tuple[MessagePlace, Annotations] | None) -> bool:
    """Whether the command counts against the quota. Deleting keys does not."""
    return any(value is not None for value in command.annotations.values())
