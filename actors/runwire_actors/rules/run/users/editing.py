"""Editing a message and regenerating an answer. Both cut the transcript back and start an exchange."""

from msgspec import Struct
from msgspec.structs import replace

from runwire_actors.records import keys
from runwire_actors.records.messages import MessageIndex, PlacedMessage, Prompt
from runwire_actors.records.paths import gap_before, point_of
from runwire_actors.rules.run.lifecycle.configuring import check_metadata
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.open_rounds import is_answerable
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.transcript import who_acts
from runwire_actors.rules.run.turns import exchanges
from runwire_actors.rules.run.users import cutting
from runwire_protocol.commands import Accepted, Regenerate
from runwire_protocol.errors import RunwireError
from runwire_protocol.state import Message


class EditFacts(Struct, frozen=True):
    """The message that is edited or answered again, the prompt that it had, and what that cuts."""

    target: Message
    prompt: Prompt | None
    cut: cutting.CutFacts | None
    """None if the message is no user's, or is an aside, whose edit the child makes."""


async def read_for_edit(store: RunStore, id: str) -> EditFacts | None:
    """Read what editing a message takes, or give None if the message is not in the transcript."""
    index = await store.transcript.index(id)
    if index is None:
        return None
    target: Message = (await store.get(keys.place(index.ordinal), PlacedMessage)).message
    cut = await cutting.read(store, gap_before(index.ordinal)) if is_answerable(target) else None
    return EditFacts(target, index.prompt, cut)


def cut_for_edit(run: LoadedRun, id: str, edit: EditFacts | None) -> None:
    """Cut the transcript back to just before a user's message, or refuse any other message."""
    if edit is None:
        raise RunwireError("not_found", f"There is no message {id!r} in the transcript of {run.id!r}.")
    if edit.cut is None:
        raise RunwireError("invalid", "Only a user's message can be edited. Use regenerate for an answer.")
    cutting.cut_back(run, edit.cut)


async def read_for_regenerate(store: RunStore, command: Regenerate) -> EditFacts:
    async for ordinal, message, _ in store.transcript.messages(backwards=True):
        if is_answerable(message):
            index: MessageIndex = await store.get(keys.index(message.id), MessageIndex)
            return EditFacts(message, index.prompt, await cutting.read(store, point_of(ordinal)))
    raise RunwireError("not_found", f"Run {store.run_id!r} has no message to answer again. Send one first.")


def regenerate(run: LoadedRun, command: Regenerate, edit: EditFacts) -> Accepted:
    """Cut everything after the last user's message, and answer that again under the command's claims."""
    origin = who_acts.origin_of(run, command)
    check_metadata(run, command.metadata)
    assert edit.cut and edit.prompt
    cutting.cut_back(run, edit.cut)
    prompt = replace(who_acts.taken_over(edit.prompt, origin), trace=run.now.caller.trace)
    if command.metadata is not None:
        prompt = replace(prompt, metadata=command.metadata)
    id = run.mint("g")
    exchanges.start(run, prompt, who_acts.leading_notes(run.entries.values(), prompt), regenerate_id=id)
    return Accepted(run.id, id, run.head.generation)
