"""A child's answers, on the parent's side: its result, and the reports that wake the parent.

A child answers its task once, and that is its result, which the job that spawned it collects. A background
child's result also comes as a *report*: a pending `subagent` entry that starts an exchange in the parent and
becomes a `context` message. After its result, any child may answer again, when a report of one of its own
children wakes it. Such an answer comes as a report too.
"""

from typing import Any

from msgspec.structs import replace

from runwire_actors.records.messages import Prompt
from runwire_actors.records.notices import ChildAnswered
from runwire_actors.rules.run.jobs import children, outcomes
from runwire_actors.rules.run.state.details import without_details
from runwire_actors.rules.run.state.loaded_run import LoadedRun
from runwire_actors.rules.run.transcript import pending
from runwire_protocol.content.parts import Text
from runwire_protocol.state import Message
from runwire_protocol.worker_commands import Outcome


def on_child_answered(run: LoadedRun, notice: ChildAnswered) -> None:
    """Give a child's answer to the job that awaits it, or queue it as a report, or both."""
    child = run.children.get(notice.run)
    if child is None:
        return
    is_result = child.awaited
    if is_result:
        outcomes.add(run, child.job, Outcome(child.id, value=notice.text, ending=notice.ending))
    if child.report_prompt and (child.background or not is_result):
        failed = notice.ending.state != "completed"
        text = notice.ending.exception().message if failed else notice.text
        report = Message("", "context", (Text(text),), agent=child.shown.agent, author=child.shown.name)
        queue_report(run, report, child.report_prompt, is_error=failed)
    child.awaited = False
    children.update(run, child)


def queue_report(run: LoadedRun, report: Message, prompt: Prompt, **fields: Any) -> None:
    """Make a report pending under a new id, to be answered with `prompt` when the run is free."""
    report = replace(without_details(report), id=run.mint("m"), created_at=run.now.wall)
    prompt = replace(prompt, message=report.id)
    pending.add(run, "subagent", report, prompt=prompt, source=report.author, **fields)
