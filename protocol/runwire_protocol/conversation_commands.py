"""The requests about what a run keeps: annotations, versions, forks, imports, exports and search."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType

from runwire_protocol.commands import Command, Cursor, Page, Query, Request, ToRun, Trees
from runwire_protocol.content.labels import Annotations, Labels
from runwire_protocol.content.parts import Part
from runwire_protocol.errors import Ending
from runwire_protocol.ids import AnyId, Id, Label
from runwire_protocol.state import ClosedQuestion, Hit, Message, Value
from runwire_protocol.topics import FEED

MAX_APPENDED = 100
"""The most messages in one `AppendMessages`."""
SEARCH_CHARS = 1000

Role = Literal["user", "assistant", "tool", "context"]
UnixTime = Annotated[float, Meta(ge=0, le=1e11)]


class Annotate(ToRun[None], Command, frozen=True, tag="annotate"):
    """Change the annotations of a message. Each value replaces that of its key, and None deletes the key."""

    id: AnyId
    annotations: Annotations


class GetVersions(ToRun[tuple[Message, ...]], Query, frozen=True, tag="get_versions"):
    """Ask for the messages that have stood at the place of the message `id`, oldest first.

    Without `id`, ask for those that have stood after the last message, where none stands now.
    """

    id: AnyId | None = None


class SelectVersion(ToRun[None], Command, frozen=True, tag="select_version"):
    """Make the message `id`, with all that followed it, the transcript from its place on."""

    id: AnyId


class DeleteMessage(ToRun[None], Command, frozen=True, tag="delete_message"):
    """Erase one message of any version for good. This is refused while the run is busy."""

    id: AnyId


class Fork(ToRun[None], Command, frozen=True, tag="fork"):
    """Create the run `run` as a copy of the run `source`, through its message `at` or else its last one.

    The reply comes when the copy is whole. Until then the new run does not exist.
    """

    run: Id
    source: AnyId
    at: AnyId | None = None


class AppendedMessage(Value, frozen=True):
    """A finished message to add to a transcript. The fields are those of `Message`.

    Each call has an `id`, which the one result in a later `tool` message has as its `call_id`.
    """

    id: AnyId
    role: Role
    parts: tuple[Part, ...]
    status: Literal["complete", "partial"] = "complete"
    agent: Id | None = None
    """For an answer or a result, this is the run's first agent by default."""
    author: Label | None = None
    turn_id: AnyId | None = None
    to: Label | None = None
    to_run_id: AnyId | None = None
    created_at: UnixTime | UnsetType | None = UNSET
    """The present time by default."""
    annotations: Annotations = {}
    ending: Ending | None = None
    questions: tuple[ClosedQuestion, ...] = ()
    history_digest: Label | None = None


class AppendMessages(ToRun[None], Command, frozen=True, tag="append_messages"):
    """Add messages to the end of the transcript, and start no turn. This is refused while the run is busy.

    A long import is several of these with one `id`, and nothing of it shows until the last. If the transcript
    changes in between, the import is dropped and its next request gets `run_busy`.
    """

    id: Id
    messages: Annotated[tuple[AppendedMessage, ...], Meta(max_length=MAX_APPENDED)]
    offset: Annotated[int, Meta(ge=0)] = 0
    """How many messages the import's earlier requests had."""
    more: bool = False
    """Whether another request of the import follows."""


class DropImport(ToRun[None], Command, frozen=True, tag="drop_import"):
    """Give up an import whose last request has not been sent. Otherwise it is dropped after `silence_s`."""

    id: Id


class Export(ToRun[Page], Query, frozen=True, tag="export"):
    """Ask for the transcript's first finished messages, or those after the message `after`.

    They come whole, and with their `provider_data`.
    """

    after: AnyId | None = None


class Search(Request[tuple[Hit, ...]], Query, frozen=True, tag="search"):
    """Ask for the space's titles and messages that have all the words of `text`, newest first."""

    text: Annotated[str, Meta(max_length=SEARCH_CHARS)]
    labels: Labels = {}
    limit: Annotated[int, Meta(ge=1, le=100)] = 20
    cursor: Cursor | None = None
    within: Trees | None = None

    @property
    def address(self) -> str:
        return FEED
