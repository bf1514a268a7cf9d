"""The deadlines and limits that an operator can set, with their defaults."""

from typing import Annotated

from msgspec import Meta, Struct

from runwire_protocol.errors import RunwireError

KIB = 1024
MIB = 1024 * KIB
DAY_S = 24 * 3600
DEEPEST_JSON = 200
"""The highest allowed `max_json_depth`. A value this deep still decodes within Python's recursion limit."""

Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Count = Annotated[int, Meta(ge=1, le=2**30)]


class Limits(Struct, frozen=True, kw_only=True):
    """The settings that bound what a broker accepts and how long it waits. `GetLimits` fetches them."""

    lease_s: Annotated[
        Seconds, Meta(description="A worker or a consumer that is silent this long is lost.")
    ] = 10
    max_attempts: Annotated[Count, Meta(description="A turn fails when it has lost this many workers.")] = 2
    no_worker_s: Annotated[
        Seconds, Meta(description="A turn fails when no worker offers its agent for this long.")
    ] = 120
    slot_wait_s: Annotated[
        Seconds, Meta(description="A turn fails when no worker has a free slot for this long.")
    ] = 3600
    silence_s: Annotated[
        Seconds, Meta(description="A running turn fails when it writes nothing for this long.")
    ] = 600
    tool_timeout_s: Annotated[
        Seconds, Meta(description="A tool call times out after this long, not counting its approval.")
    ] = 600
    idle_s: Annotated[
        Seconds, Meta(description="A run that nobody uses or watches leaves memory after this long.")
    ] = 5
    retain_days: Annotated[
        float, Meta(ge=0, le=1e6, description="A run that has been idle this long is deleted. 0 is never.")
    ] = 0
    log_days: Annotated[
        float,
        Meta(ge=0, le=1e6, description="How long the change log keeps an entry. With 0 there is no log."),
    ] = 7
    max_space_bytes: Annotated[
        int, Meta(ge=0, le=2**60, description="A space that stores this much can add no more. 0 is no quota.")
    ] = 0
    buffer_chars: Annotated[Count, Meta(description="Views hold at most this much of a message's end.")] = (
        400_000
    )
    max_message_bytes: Annotated[
        Count, Meta(description="The largest user message with its files, answer or tool result.")
    ] = 32 * MIB
    max_message_parts: Annotated[Count, Meta(description="The most parts in one answer.")] = 10_000
    inline_bytes: Annotated[
        Count, Meta(description="A larger file, tool result, argument or pending text reaches views cut.")
    ] = 64 * KIB
    snapshot_messages: Annotated[
        Count, Meta(description="Views hold this many recent messages. Older ones are paged.")
    ] = 100
    snapshot_bytes: Annotated[Count, Meta(description="The size of a run's snapshot.")] = 4 * MIB
    connection_queue_bytes: Annotated[
        Count, Meta(description="What may wait for one slow reader. Past it, the reader is resynced.")
    ] = 16 * MIB
    max_pending: Annotated[
        Count, Meta(description="The most queued messages and context entries in a run.")
    ] = 1000
    max_round_calls: Annotated[Count, Meta(description="The most tool calls that a turn has out.")] = 1000
    max_tabs: Annotated[Count, Meta(description="The most tabs in a workspace.")] = 1000
    max_run_workspaces: Annotated[Count, Meta(description="The most workspaces with a tab on one run.")] = (
        1000
    )
    max_versions: Annotated[
        int, Meta(ge=1, le=1000, description="The most versions of one message. With 1, an edit erases.")
    ] = 20
    search: Annotated[bool, Meta(description="Index titles and messages, so that they can be searched.")] = (
        True
    )
    max_depth: Annotated[Count, Meta(description="The most levels of sub-agents below a run.")] = 8
    max_live_children: Annotated[Count, Meta(description="The most working sub-agents in a tree.")] = 20_000
    max_json_depth: Annotated[Count, Meta(description="The deepest nesting in a JSON value.")] = 64

    def __post_init__(self) -> None:
        if self.inline_bytes > self.snapshot_bytes:
            raise ValueError(
                "inline_bytes is larger than snapshot_bytes: lower the first or raise the second"
            )
        if self.snapshot_bytes > self.connection_queue_bytes:
            raise ValueError(
                "snapshot_bytes is larger than connection_queue_bytes: lower the first or raise the second"
            )
        if self.snapshot_bytes < 16 * KIB:
            raise ValueError("snapshot_bytes must be at least 16384")
        if self.max_json_depth > DEEPEST_JSON:
            raise ValueError(f"max_json_depth can be at most {DEEPEST_JSON}")

    @property
    def frame_bytes(self) -> int:
        """The largest frame that a client may send: the largest message, plus room for its request."""
        return self.max_message_bytes + 4 * self.inline_bytes + MIB

    def check_size(self, what: str, size: int, setting: str = "max_message_bytes") -> None:
        """Raise `too_large` if `size` bytes is over the limit named `setting`.

        `what` starts the error's message.
        """
        most = getattr(self, setting)
        if size > most:
            raise RunwireError(
                "too_large", f"{what} is {size:,} bytes and {setting} is {most:,}. Send less, or raise it."
            )

    def check_count(self, what: str, count: int, setting: str) -> None:
        """Raise `limit_reached` if `count` is over the limit named `setting`.

        `what` names the things counted.
        """
        most = getattr(self, setting)
        if count > most:
            raise RunwireError(
                "limit_reached", f"That would make {count:,} {what}, and {setting} is {most:,}."
            )
