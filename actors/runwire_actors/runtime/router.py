"""The router: it decides who answers each request that comes from outside."""

from functools import partial

from runwire_actors.rules.run.table import RUN_TABLE
from runwire_actors.rules.workspace.table import WORKSPACE_TABLE
from runwire_actors.runtime.admin import AdminRequests
from runwire_actors.runtime.directory import Directory
from runwire_actors.runtime.recovery import Recovery
from runwire_actors.runtime.why import answer_why
from runwire_actors.services import listings
from runwire_actors.services.change_log.registry import ConsumerRegistry
from runwire_actors.services.envelope import Envelope
from runwire_actors.services.free_space import FULL
from runwire_actors.services.journal import FULL_BYTES
from runwire_actors.services.long_reads import failure_of
from runwire_actors.services.ports import RunPorts, TopicPorts
from runwire_actors.services.search import Searches
from runwire_protocol import commands as c
from runwire_protocol.admin_commands import AdminRequest
from runwire_protocol.conversation_commands import Search
from runwire_protocol.worker_commands import WriteMany

_SERVED_WHEN_FULL: tuple[type, ...] = (
    c.Query,
    *(row.message for row in RUN_TABLE.values() if row.served_when_full),
    *(row.message for row in WORKSPACE_TABLE.values() if row.served_when_full),
)
_CREATING_RUNS = frozenset(row.message for row in RUN_TABLE.values() if row.creates_run)


class Router:
    """Passes a request to its topic's actor or to the dispatcher, or has a background task answer it."""

    def __init__(
        self,
        ports: TopicPorts,
        run_ports: RunPorts,
        actors: Directory,
        recovery: Recovery,
        consumers: ConsumerRegistry,
    ) -> None:
        self._actors = actors
        self._ports = ports
        self._run_ports = run_ports
        self._recovery = recovery
        self._searches = Searches(ports.store, run_ports.long_reads, enabled=ports.limits.search)
        self._admin = AdminRequests(ports, run_ports.long_reads, consumers)
        self.closed = False
        """Set when the runtime has ended. Requests still arrive while the broker stops, and are dropped."""

    def route(self, space: str, envelope: Envelope) -> None:
        if self.closed:
            return
        ports = self._ports
        request = envelope.message
        topic = request.address
        if type(request) is WriteMany:
            self._write_many(request, envelope)
        elif isinstance(request, AdminRequest):
            ports.background.start(self._admin.answer(space, envelope))
        elif not topic:
            self._run_ports.tell_dispatcher(envelope)
        elif space in ports.unrecovered:
            self._recovery.after(space, partial(self.route, space, envelope))
        elif self._run_ports.free_space.is_full and not isinstance(request, _SERVED_WHEN_FULL):
            assert envelope.reply
            envelope.reply(FULL)
        elif type(request) in (c.ListRuns, c.ListWorkspaces, Search):
            ports.background.start(self._read_space(space, envelope))
        elif type(request) is c.Why:
            ports.background.start(answer_why(ports.deliver, self._run_ports, space, envelope))
        elif type(request) in _CREATING_RUNS:  # a deleted run's children must be gone before its id is reused
            ports.outbox.when_tree_settles(space, topic, partial(ports.deliver, space, topic, envelope))
        else:
            ports.deliver(space, topic, envelope)

    def _write_many(self, request: WriteMany, envelope: Envelope) -> None:
        """Hand each write to its run, and reply after their one commit with the indexes of those not taken.

        A run that is busy, asleep or on another node takes none. So no turn ever waits for another's run.
        """
        assert envelope.reply
        free_space = self._run_ports.free_space
        if free_space.is_full:
            envelope.reply(FULL)
            return
        if self._ports.journal.unstored_bytes >= FULL_BYTES:  # in their runs' inboxes they wait for the disk
            envelope.reply(list(range(len(request.writes))))
            return
        now = self._ports.clock.now(free_bytes=free_space.free_bytes())
        left = []
        for index, (space, write) in enumerate(request.writes):
            actor = self._actors.run(space, write.address)
            if actor is None or space in self._ports.unrecovered or not actor.write(write, now):
                left.append(index)
        self._ports.journal.latest.then(envelope.reply, left)

    async def _read_space(self, space: str, envelope: Envelope) -> None:
        """Answer a query about a whole space from the store, without any actor."""
        assert envelope.reply
        query = envelope.message
        try:
            if type(query) is Search:
                envelope.reply(await self._searches.search(space, query))
                return
            async with self._run_ports.long_reads.permit(space) as store:
                if type(query) is c.ListRuns:
                    envelope.reply(await listings.list_runs(store, space, query))
                else:
                    envelope.reply(await listings.list_workspaces(store, space, query))
        except Exception as error:
            envelope.reply(failure_of(error))
