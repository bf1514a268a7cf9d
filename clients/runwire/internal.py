"""What runwire's own gateway, command line and benchmarks use of the client, beyond its public API.

Nothing here is public: it may change in any release. These are functions and not methods, so that `Client`,
`Run` and `Tab` have only their documented names. Those three users reach `sync/`, `transport/` and the
private members of the public classes through this module alone.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import closing, suppress
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

from msgspec.structs import replace

from runwire.admin import Change
from runwire.arguments import checked
from runwire.client import Client
from runwire.config.data_folder import DataFolder
from runwire.exporting import without_open_calls
from runwire.runs import Handle, Run, Sent
from runwire.sync.follower import Follower, Listener
from runwire.sync.message_diff import MessageDiff, MessageUpdate, TranscriptDiff
from runwire.sync.patience import read_patiently
from runwire.sync.subscriptions import Subscriptions
from runwire.transport.connection import ANY_NODE, TICK_S, Connection
from runwire.transport.flow_control import SMALL_BYTES
from runwire_protocol import commands as c
from runwire_protocol.callers import NOBODY, Caller
from runwire_protocol.changes import ChangeKind
from runwire_protocol.errors import Failure, RunwireError
from runwire_protocol.ids import Space
from runwire_protocol.limits import Limits
from runwire_protocol.nodes.partitions import Map
from runwire_protocol.nodes.status import Status
from runwire_protocol.state import Message, Question

__all__ = [
    "SMALL_BYTES",
    "TICK_S",
    "Connection",
    "Follower",
    "MessageDiff",
    "MessageUpdate",
    "NodeStatus",
    "SharedConnection",
    "TranscriptDiff",
    "checked",
    "export_after",
    "find_sent",
    "history_within",
    "node_status",
    "node_url_of",
    "paced_changes",
    "read_patiently",
    "request",
    "space_of",
    "whole_question",
]

R = TypeVar("R")


class SharedConnection:
    """A connection to a broker, which gives a `Client` for any space.

    Unlike `connect`, making one does not wait for the broker: the owner calls `greet` and `close` itself.
    The owner may also supply a subclass of `Connection`.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._subscriptions = Subscriptions(connection)

    @classmethod
    def for_others(cls, url: str | DataFolder, timeout_s: float) -> Self:
        """Make a gateway's connection. Its errors name no address or key, since strangers read them."""
        return cls(Connection(url, timeout_s, for_others=True))

    async def greet(self, *, patient: bool = False) -> None:
        """Learn the broker's map, limits and clock. A `patient` caller waits for the broker without end."""
        await self._subscriptions.greet(patient=patient)

    def close(self) -> None:
        self._subscriptions.close()

    def client(self, space: str, *, command_id: str | None = None, caller: Caller = NOBODY) -> Client:
        """Return a client for a space, which sends its requests on behalf of `caller`.

        With a `command_id`, that is the id of every command of the client and of its runs and tabs. So when
        the gateway's caller retries a request, the broker takes its commands as repeats.
        """
        return Client(self._subscriptions, checked("space", space, Space), command_id, caller)

    @property
    def limits(self) -> Limits:
        """The broker's limits, or the default ones until the greeting has been answered."""
        return self._connection.limits

    @property
    def map(self) -> Map:
        """Which node serves each partition."""
        return self._connection.map

    @property
    def paused_spaces(self) -> set[str]:
        """The spaces whose large replies are not fetched for now. The owner adds and removes them."""
        return self._connection.paused_spaces

    def now(self) -> float:
        """Return Unix seconds by the broker's clock."""
        return time.time() + self._subscriptions.clock_offset_s

    def is_live(self, space: str) -> bool:
        """Return whether a space's views are live: it has a node, which no head check has found silent."""
        return self._subscriptions.is_live(space)

    def follow(self, space: str, topic: str, listener: Listener) -> Follower:
        """Have `listener` called with each step of a topic as it arrives, with no `View` to queue steps."""
        return self._subscriptions.follow(space, topic, listener)

    def unfollow(self, space: str, follower: Follower, listener: Listener) -> None:
        self._subscriptions.unfollow(space, follower, listener)

    async def why_not_ready(self, timeout_s: float) -> Failure | None:
        """Ask every node whether it is ready. Return None as soon as one is, and else the first refusal."""
        connection = self._connection
        answers: asyncio.Queue[Any] = asyncio.Queue()
        requests = [
            connection.submit(ANY_NODE, c.CheckReady(), answers.put_nowait, on=queue)
            for queue in connection.request_queues.values()
        ]
        for pending in requests:
            pending.waits_for_store = False
            pending.fails_if_key_refused = True
        failures = []
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    for _ in requests:
                        answer = await answers.get()
                        if not isinstance(answer, RunwireError):
                            return None
                        failures.append(Failure.of(answer))
        finally:
            for pending in requests:
                connection.abandon(pending)
        failures += [pending.refusal for pending in requests if pending.refusal]
        return failures[0] if failures else Failure("unreachable", "The broker does not answer.")


class NodeStatus(NamedTuple):
    """A node's status, with the address of the node that gave it."""

    url: str
    status: Status


async def node_status(url: str | DataFolder, timeout_s: float, *, any_node: bool) -> NodeStatus:
    """Connect for one `GetStatus`. With `any_node`, another node answers if the first in `url` does not."""
    with closing(Connection(url, timeout_s)) as connection:
        only_on = None if any_node else connection.request_queue_for(ANY_NODE)
        status = await connection.request(ANY_NODE, c.GetStatus(), on=only_on)
        return NodeStatus(connection.request_queue_for(ANY_NODE).url, status)


def paced_changes(
    client: Client, consumer: str, kinds: Iterable[ChangeKind] | None
) -> AsyncGenerator[Change, None]:
    """Do as `Admin.changes` does, but give only a few changes of a space until those are acknowledged."""
    return client.admin._changes(consumer, kinds, paced=True)


def space_of(handle: Handle) -> str:
    """Return the name of the space that a client, run, workspace or tab is in."""
    return handle._space


def node_url_of(handle: Handle) -> str:
    """Return the address of the node that serves the space of a client, run, workspace or tab."""
    return handle._subscriptions.connection.request_queue_for(handle._space).url


async def request(handle: Handle, request: c.Request[R]) -> R:
    """Send any request of the protocol, in the space of a client, run, workspace or tab."""
    return await handle._ask(request)


async def find_sent(run: Run, message_id: str) -> Sent:
    """Return the `Sent` of a message that anyone has sent to the run. Raises `not_found`."""
    await run._ask(c.GetResult(run.id, message_id))
    return Sent(run, c.Accepted(run.id, message_id))


async def history_within(run: Run, before: str | None, limit: int, enough_bytes: int) -> list[Message]:
    """Do as `Run.history` does, but ask for no further page once `enough_bytes` have come."""
    return await run._history(before, limit, enough_bytes)


def export_after(run: Run, after: str | None) -> AsyncIterator[Message]:
    """Do as `Run.export` does, but start after the message `after`."""
    return without_open_calls(run._whole_messages(after))


async def whole_question(run: Run, question: Question) -> Question:
    """Return `question` with its tool call's full arguments, which are fetched if the view has cut them.

    The question may be a child's. It is returned unchanged if the broker no longer has the call.
    """
    call = question.call
    if not (call and call.dropped_chars):
        return question
    message = await read_patiently(partial(run._ask, c.GetMessage(question.run_id, str(call.id))))
    return replace(question, call=message.parts[0]) if message else question
