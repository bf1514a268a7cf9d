"""Sending a message, and what each mode does when the run is busy.

| Mode | Work in flight | Its streaming message | The new message |
|---|---|---|---|
| `supersede` | ends | is removed | starts an exchange now |
| `interrupt` | ends | is kept as `partial` | starts an exchange now |
| `queue` | goes on | goes on | is pending until the exchange ends |
| `steer` | goes on | goes on | is pending until the agent takes it, or else as `queue` |
| `reject` | goes on | goes on | is refused with `run_busy` |

On a run that is not busy, every mode just starts an exchange. A send that `replaces` a message of the
transcript is an edit, and always starts one: `editing.py` makes its cut.
"""

from msgspec import Struct
from msgspec.structs import asdict, replace

from runwire_actors.records import keys
from runwire_actors.records.messages import Prompt
from runwire_actors.records.receipts import SendReceipt
from runwire_actors.records.types import ChildRecord, PendingRecord
from runwire_actors.rules.decision import Forward
from runwire_actors.rules.digests import digest, is_repeat
from runwire_actors.rules.run.lifecycle.configuring import check_metadata
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.sub_agents import asides
from runwire_actors.rules.run.transcript import pending, who_acts
from runwire_actors.rules.run.transcript.messages import check_files, size_of
from runwire_actors.rules.run.turns import exchanges
from runwire_actors.rules.run.users import addressing, editing, silent_turns
from runwire_actors.rules.run.users.editing import EditFacts
from runwire_protocol.commands import Accepted, SendMessage
from runwire_protocol.content.labels import merged_annotations
from runwire_protocol.content.parts import Text
from runwire_protocol.errors import RunwireError
from runwire_protocol.state import Message, ToolSpec
from runwire_protocol.wire import pack


class SendFacts(Struct, frozen=True):
    """What a send must know from the store."""

    receipt: SendReceipt | None = None
    """The receipt of a send with the same id, if the run has had one."""
    known_earlier: frozenset[str] = frozenset()
    """The ids of those of the send's `earlier` messages that the run has already had."""
    edit: EditFacts | None = None
    """For an edit of a message in the transcript: what the edit cuts."""
    replaced_file_keys: tuple[str, ...] = ()
    """For an edit of an aside that is still pending: the keys of the files that go with it."""


async def read_for_send(store: RunStore, command: SendMessage) -> SendFacts:
    receipt = await store.get(keys.sent(command.id), SendReceipt)
    if not receipt and await _is_copy(store, command.id):
        raise RunwireError("id_conflict", f"The run has a message with the id {command.id!r}. Use a new id.")
    known_earlier = frozenset([each.id for each in command.earlier if await _has_had(store, each.id)])
    if receipt or not command.replaces:
        return SendFacts(receipt, known_earlier)
    edit = await editing.read_for_edit(store, command.replaces)
    return SendFacts(None, known_earlier, edit, () if edit else await store.file_keys(command.replaces))


async def _is_copy(store: RunStore, id: str) -> bool:
    """Whether a message with this id may have come by a fork or an import, and so has no send's receipt."""
    return store.run.head.has_copies and await store.has(keys.index(id))


async def _has_had(store: RunStore, id: str) -> bool:
    return await store.has(keys.sent(id)) or await _is_copy(store, id)


def is_new(command: SendMessage, facts: SendFacts) -> bool:
    """Whether a send counts against the quota. A repeat stores nothing, and must get its first reply."""
    return facts.receipt is None


def send(run: LoadedRun, command: SendMessage, facts: SendFacts) -> Accepted | Forward:
    """Accept a message once, however often it is sent, or forward it to the child that it is for."""
    alone = replace(command, earlier=())  # a repeat may have fewer earlier messages, so no digest has them
    if facts.receipt:
        if not is_repeat(alone, facts.receipt.digest):
            raise RunwireError("id_conflict", f"{command.id!r} was sent with other content. Use a new id.")
        first_reply = facts.receipt.reply
        return first_reply if first_reply.run == run.id else asides.forward(command, first_reply.run)
    if command.silent and (command.replaces or command.earlier):
        raise RunwireError(
            "invalid", "A silent message is in no transcript, so it replaces and follows none."
        )

    to = addressing.recipient(run, command, facts.edit)
    if isinstance(to, ChildRecord):
        # The receipt takes a repeat to the same child, even if another has the name by then.
        run.put(keys.sent(command.id), SendReceipt(digest(alone), Accepted(to.id, command.id)))
        return asides.forward(command, to.id)

    sends = [*_new_earlier_sends(command, facts), alone]
    messages = _checked_messages(run, sends, to)
    origin = who_acts.origin_of(run, command)
    check_metadata(run, command.metadata)
    _check_tools(run, command.tools)
    prompt = Prompt(command.id, origin, to, command.metadata, trace=run.now.caller.trace, tools=command.tools)
    if command.silent:
        silent_turns.start(run, messages[0], prompt)
        is_answered_now = True
    else:
        is_answered_now = _accept(run, command, facts, messages, prompt)

    reply = Accepted(run.id, command.id, run.head.generation if is_answered_now else None)
    for each in sends:
        run.put(keys.sent(each.id), SendReceipt(digest(each), replace(reply, id=each.id)))
    return reply


def _new_earlier_sends(command: SendMessage, facts: SendFacts) -> list[SendMessage]:
    """Turn those of a send's `earlier` messages that the run has never had into sends of their own."""
    plain = replace(command, replaces=None, earlier=())
    by_id = {
        each.id: replace(plain, **asdict(each))
        for each in command.earlier
        if each.id not in facts.known_earlier and each.id != command.id
    }
    return list(by_id.values())


def _check_tools(run: LoadedRun, tools: tuple[ToolSpec, ...]) -> None:
    run.limits.check_size("The tools", len(pack(tools)), "inline_bytes")
    if len({tool.name for tool in tools}) < len(tools):
        raise RunwireError("invalid", "Two of the tools have the same name.")


def _checked_messages(run: LoadedRun, sends: list[SendMessage], to: str | None) -> list[Message]:
    """Build the message of each send, and refuse them all if one is malformed or too large."""
    check_files(file for send in sends for file in send.files)
    messages = [
        Message(
            send.id,
            "user",
            (Text(send.text), *send.files, *send.data),
            author=send.author,
            to=to,
            created_at=run.now.wall,
            annotations=merged_annotations({}, send.annotations),
        )
        for send in sends
    ]
    for message in messages:
        what = "The message" if message is messages[-1] else f"The earlier message {message.id!r}"
        run.check_size(f"{what} with its files", sum(map(size_of, message.parts)))
    return messages


def _accept(
    run: LoadedRun, command: SendMessage, facts: SendFacts, messages: list[Message], prompt: Prompt
) -> bool:
    """Take messages in as the send's mode says. Returns True if they start an exchange at once."""
    replaced_aside = asides.find_queued(run, command.replaces)
    edited_id = None if replaced_aside else command.replaces
    mode = command.mode or ("queue" if run.on_task or replaced_aside else run.head.mode)
    waits = run.busy and not edited_id and mode not in ("supersede", "interrupt")
    if waits and mode == "reject":
        raise RunwireError(
            "run_busy", f"Run {run.id!r} is answering. Wait, stop it, or send in another mode."
        )
    queued = messages if waits else messages[:-1]
    if queued:
        pending.check_room(run, len(queued))

    # Clear away what the send replaces.
    if replaced_aside:
        pending.discard(run, replaced_aside, facts.replaced_file_keys, exchanges.SUPERSEDED)
        asides.tell_parent_of_removal(run, replaced_aside.id)
    if edited_id:
        editing.cut_for_edit(run, edited_id, facts.edit)
    elif not waits:
        exchanges.invalidate(run, exchanges.SUPERSEDED, keep_text=mode == "interrupt")

    already_pending = list(run.entries.values())
    entries = [_queue(run, message, prompt, steer=mode == "steer") for message in queued]
    for message in messages:
        asides.tell_parent_of_send(run, message)
    if not edited_id:
        pending.set_held(run, False)
    if waits:
        return False

    entries.append(pending.new_entry(run, "user", messages[-1], prompt=prompt))
    if edited_id:  # the queue stays queued behind an edit
        entries = [*entries, *who_acts.leading_notes(already_pending, prompt)]
    else:
        entries = [*filter(_is_promoted_by_a_send, already_pending), *entries]
    exchanges.start(run, prompt, entries)
    return True


def _is_promoted_by_a_send(entry: PendingRecord) -> bool:
    """Whether a send promotes an entry. A report whose answer goes to the parent needs its own exchange."""
    return not (entry.prompt and entry.prompt.for_parent)


def _queue(run: LoadedRun, message: Message, prompt: Prompt, *, steer: bool) -> PendingRecord:
    own_prompt = replace(prompt, message=message.id)
    return pending.add(run, "user", message, prompt=own_prompt, steer=steer, source=message.author)
