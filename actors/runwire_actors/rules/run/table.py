"""The table of everything that a run can be asked or told: each command, query, notice and signal, once.

A message's row names its rule, what must be read from the store first, and the few ways in which the actor
and the router treat it specially.

To add a command, define its struct, write its rule, and give it a row here. A rule is a plain function,
`rule(run, command)`, that changes the `LoadedRun` and returns the reply, or raises a `RunwireError` before it
has changed anything. If it needs something stored, write `async def read(store, command)` beside it: what
that returns, the *facts*, is the rule's third argument.
"""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from typing import Any, Generic, TypeVar, cast

from runwire_actors.records import notices as n
from runwire_actors.records import signals as s
from runwire_actors.rules.decision import Forward
from runwire_actors.rules.run.jobs import outcomes, questions
from runwire_actors.rules.run.lifecycle import configuring, creating, deleting, tabs, waking
from runwire_actors.rules.run.long_work import forking, next_chunk
from runwire_actors.rules.run.queries import history, probes, results, why
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.state.run_store import RunStore
from runwire_actors.rules.run.sub_agents import asides, reports, status, tasks
from runwire_actors.rules.run.tools import remembered_approvals, screen_calls
from runwire_actors.rules.run.transcript import changed_details
from runwire_actors.rules.run.users import (
    annotating,
    answering,
    deleting_messages,
    editing,
    importing,
    pending_entries,
    permissions,
    selecting,
    sending,
    stopping,
)
from runwire_actors.rules.run.workers import (
    claiming,
    operation_facts,
    operations,
    timeouts,
    usage,
    warming,
    writing,
)
from runwire_protocol import commands as c
from runwire_protocol import conversation_commands as cc
from runwire_protocol import worker_commands as w
from runwire_protocol.callers import Workload

M = TypeVar("M")
"""The type of a row's message."""
F = TypeVar("F")
"""The type of a row's facts. The type check holds the reader and the rule to the same one."""


class Reading(Enum):
    """How much a message may read, which decides where the actor does the reading."""

    SHORT = auto()
    """A few records. They are read on the actors' own connection, while the run's inbox waits."""
    LONG = auto()
    """Possibly many bytes. The read needs one of the space's permits for long reads, and the inbox waits."""
    BESIDE_ACTOR = auto()
    """A long read during which the actor handles other messages.

    The read starts again if messages were removed from the transcript meanwhile, as by an edit.
    """
    BACKGROUND = auto()
    """The reads of long work. They go through `Store.long_reads` without a permit, while the inbox waits.

    The reply does not wait for the commit.
    """


@dataclass
class CommandRow(Generic[M, F]):
    """How a run handles one type of message."""

    message: type[M]
    rule: Callable[[LoadedRun, M], object] | Callable[[LoadedRun, M, F], object] | None = None
    """Decides the message. A query that the store alone answers has no rule: its facts are its reply."""
    _: KW_ONLY
    reads: Callable[[RunStore, M], Awaitable[F]] | None = None
    """Reads the facts. The rule takes a third argument exactly if this is set."""
    reads_if: Callable[[LoadedRun, M], bool] = lambda run, message: True
    """Says whether this one message needs its facts. If it does not, the rule gets None for them."""
    reading: Reading = Reading.SHORT
    creates_run: bool = False
    """The rule may create the run."""
    without_run: bool = False
    """The rule also handles a missing run. Otherwise a request gets `not_found`, and a notice is dropped."""
    reaches_tree: bool | Callable[[M], bool] = False
    """Whether the reply waits until the awaited notices in the run's tree have taken effect.

    A function decides that for each message.
    """
    erases: bool = False
    """The reply also waits for the long work that erases what the command has deleted."""
    deletes_run: bool = False
    """Even a refusal leaves a receipt."""
    after_long_work: Callable[[LoadedRun, M], bool] = lambda run, message: False
    """Says whether this one command must wait until the long work in the run's tree is done."""
    adds_to_quota: bool | Callable[[M, F], bool] = False
    """Whether the command is refused if its space has reached `max_space_bytes`.

    A function decides that for each command, given the command and its facts.
    """
    served_when_full: bool = False
    """The command is taken even on a full store, because it frees room or ends work. All queries are."""
    needs_agents: Callable[[LoadedRun, M, F], Iterable[str]] = permissions.agents_if_command
    """Gives the agents that must all be among `Caller.agents`."""
    workload: Callable[[LoadedRun, M, F], Workload | Forward] | None = None
    """Gives the most work that the command can start, which `Caller.workload` must cover."""


# Typed as `object`, since `Any` here would stop the type check from comparing the parts of each row.
_ROWS: list[object] = [
    # The run itself
    CommandRow(
        c.CreateRun, creating.create, creates_run=True, after_long_work=creating.is_absent, adds_to_quota=True
    ),
    CommandRow(
        cc.Fork,
        forking.start,
        reads=forking.read_source,
        needs_agents=permissions.agents_of_fork,
        reading=Reading.LONG,
        creates_run=True,
        after_long_work=creating.is_absent,
        adds_to_quota=True,
    ),
    CommandRow(c.UpdateRun, configuring.update, adds_to_quota=configuring.sets_metadata),
    CommandRow(c.SetAgents, configuring.set_agents),
    CommandRow(c.Mute, configuring.mute),
    CommandRow(c.SetLinkSecret, configuring.set_link_secret, needs_agents=permissions.no_agents),
    CommandRow(
        c.DeleteRun, deleting.delete, reaches_tree=True, erases=True, deletes_run=True, served_when_full=True
    ),
    # What people do
    CommandRow(
        c.SendMessage,
        sending.send,
        reads=sending.read_for_send,
        reaches_tree=True,
        adds_to_quota=sending.is_new,
        workload=permissions.workload_of_send,
    ),
    CommandRow(
        c.Regenerate,
        editing.regenerate,
        reads=editing.read_for_regenerate,
        workload=permissions.workload_of_regenerate,
        reaches_tree=True,
        adds_to_quota=True,
    ),
    CommandRow(c.Stop, stopping.stop, reaches_tree=True, served_when_full=True),
    CommandRow(c.AddContext, pending_entries.add_context, adds_to_quota=True),
    CommandRow(
        c.EditPending,
        pending_entries.edit_pending,
        reads=pending_entries.read_whole_entry,
        workload=permissions.workload_of_queue_edit,
        reaches_tree=True,
        adds_to_quota=True,
    ),
    CommandRow(
        c.Recall,
        pending_entries.recall,
        reads=pending_entries.read_file_keys,
        reaches_tree=True,
        served_when_full=True,
    ),
    CommandRow(c.Answer, answering.answer, reads=answering.read_was_answered, reaches_tree=True),
    CommandRow(
        answering.AnswerFromAbove,
        answering.answer,
        reads=answering.read_was_answered,
        reaches_tree=True,
        needs_agents=permissions.no_agents,  # a child's question shows above it, and may be answered there
    ),
    CommandRow(c.ClaimCall, screen_calls.claim, reads=screen_calls.read_has_result),
    CommandRow(c.GiveResult, screen_calls.give_result, reads=screen_calls.read_has_result),
    CommandRow(c.ForgetApproval, remembered_approvals.forget),
    # What a conversation keeps
    CommandRow(
        cc.Annotate, annotating.annotate, reads=annotating.read_annotations, adds_to_quota=annotating.adds
    ),
    CommandRow(cc.SelectVersion, selecting.select, reads=selecting.read_for_select, reaches_tree=True),
    CommandRow(
        cc.DeleteMessage,
        deleting_messages.delete,
        reads=deleting_messages.read_for_delete,
        reaches_tree=True,
        erases=True,
        served_when_full=True,
    ),
    CommandRow(
        cc.AppendMessages,
        importing.append,
        reads=importing.read_for_append,
        after_long_work=importing.must_wait,
        adds_to_quota=importing.is_new,
    ),
    CommandRow(cc.DropImport, importing.drop, served_when_full=True),
    # What workers do
    CommandRow(w.Claim, claiming.claim, reads=claiming.read_for_claim, without_run=True),
    CommandRow(w.Write, writing.write, without_run=True),
    CommandRow(
        w.Operate,
        operations.operate,
        reads=operation_facts.read,
        reads_if=operation_facts.are_needed,
        without_run=True,
        reaches_tree=operations.stops_child,
    ),
    CommandRow(w.AddUsage, usage.add_usage, without_run=True),
    # Queries that the store alone answers
    CommandRow(c.GetHistory, reads=history.get_history, reading=Reading.BESIDE_ACTOR),
    CommandRow(cc.Export, reads=history.export, reading=Reading.BESIDE_ACTOR),
    CommandRow(cc.GetVersions, reads=selecting.get_versions, reading=Reading.LONG),
    CommandRow(c.GetMessage, reads=history.get_message, reading=Reading.LONG),
    CommandRow(c.GetOutline, reads=history.get_outline, reading=Reading.LONG),
    CommandRow(c.GetFile, reads=history.get_file, reading=Reading.LONG),
    CommandRow(w.Collect, reads=outcomes.collect),
    CommandRow(why.FindQueues, reads=why.find_queues),
    # Other queries
    CommandRow(c.Sync),  # it needs no rule and no facts: the actor of every topic answers it in one way
    CommandRow(c.GetResult, results.reply_or_await, reads=results.read_result),
    CommandRow(c.Why, why.why),
    CommandRow(c.Warm, warming.warm, reads=warming.read_ancestors, needs_agents=permissions.own_agents),
    CommandRow(c.GetLinkSecret, configuring.get_link_secret),
    CommandRow(c.CheckRunExists, probes.check_exists),
    CommandRow(
        c.GetWorkload,
        permissions.get_workload,
        reads=permissions.read_for_workload,
        reads_if=lambda run, query: query.command is not None,
        needs_agents=permissions.own_agents,
    ),
    CommandRow(c.GetRefusedWrites, probes.get_refused_writes),
    # Notices from the run's parent
    CommandRow(n.ChildSpawned, tasks.on_spawned, creates_run=True),
    CommandRow(n.ChildHalted, tasks.on_halted),
    CommandRow(n.AsideCut, asides.on_cut, reads=asides.read_cut),
    CommandRow(n.ParentDeleted, deleting.on_parent_deleted, without_run=True),
    # Notices from the runs below
    CommandRow(n.ChildStatus, status.on_child_status),
    CommandRow(n.ChildAnswered, reports.on_child_answered),
    CommandRow(n.RunGone, status.on_child_gone),
    CommandRow(n.AsideAccepted, asides.on_accepted, reads=asides.read_accepted_id),
    CommandRow(n.AsideRemoved, asides.on_removed, reads=asides.read_removed),
    CommandRow(n.QuestionAsked, questions.on_asked_below),
    CommandRow(n.QuestionEnded, questions.on_ended_below),
    CommandRow(n.ApprovalRemembered, remembered_approvals.remember),
    CommandRow(n.UsageSpent, usage.add_to_total),
    # From the run itself
    CommandRow(n.DetailsShifted, changed_details.on_shifted, reads=changed_details.read_shifted),
    # From workspaces
    CommandRow(n.RunFollowed, tabs.on_followed, creates_run=True),
    CommandRow(n.RunUnfollowed, tabs.on_unfollowed),
    CommandRow(tabs.Resolve, tabs.resolve, without_run=True),
    # Signals from the runtime and the dispatcher
    CommandRow(s.Tick, timeouts.on_tick),
    CommandRow(s.JobExpired, timeouts.on_job_expired),
    CommandRow(s.WakeUp, waking.list_held_jobs, without_run=True),
    CommandRow(s.RetentionDue, deleting.on_retention_due),
    CommandRow(
        s.DoChunk,
        next_chunk.do,
        reads=next_chunk.read,
        reading=Reading.BACKGROUND,
        without_run=True,
        adds_to_quota=next_chunk.adds,
    ),
    CommandRow(s.GiveUpFork, forking.give_up, reads=forking.read_is_unfinished, without_run=True),
]

RUN_TABLE = {row.message: row for row in cast(list[CommandRow[Any, Any]], _ROWS)}
