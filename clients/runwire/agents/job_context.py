"""What an agent's `Turn` and a tool's `Call` share, and the `Child` that either can spawn."""

from typing import Any

from runwire.agents.job import Job
from runwire.agents.spans import WorkSpan
from runwire_protocol import operations as ops


class Child:
    """A sub-agent: a run of its own, with the id `run_id`. `name` addresses it in `to=` and `@name`."""

    def __init__(self, job: Job, run_id: str, name: str) -> None:
        self._job = job
        self.run_id = run_id
        self.name = name

    async def result(self) -> str:
        """Wait until the sub-agent has done its task, and return the text of the task's last message.

        The text is empty if the task ends in tool calls. Raises `TurnEnded` if the task failed, or was
        stopped or replaced.
        """
        outcome = await self._job.outcome(self.run_id)
        if outcome.ending and outcome.ending.state != "completed":
            raise outcome.ending.exception()
        return str(outcome.value)

    async def stop(self) -> None:
        """Stop the sub-agent, and all the sub-agents below it."""
        await self._job.operations.execute(ops.StopChild(self.run_id))


class JobContext:
    """What `Turn` and `Call` share: the run that they work in, whom they work for, and `spawn`."""

    def __init__(self, job: Job, span: WorkSpan, call_id: str | None = None) -> None:
        self._job = job
        self._span = span
        self._call_id = call_id
        self.run_id = job.offer.run
        self.space = job.offer.space
        self.run_info = job.assignment.run
        self.run_metadata: Any = self.run_info.metadata
        self.metadata: Any = job.assignment.metadata
        self.author: str | None = job.assignment.origin.author
        self.claims: Any = job.assignment.origin.claims

    async def spawn(
        self,
        agent: str,
        text: str,
        *,
        name: str | None = None,
        background: bool = False,
        metadata: Any = None,
        key: str | None = None,
    ) -> Child:
        """Start a sub-agent. A `name` that is in use, in any letter case, gets a number: see `Child.name`.

        A foreground child ends with this turn or call. A `background` one outlives it, and its answer wakes
        this run as a `context` message. A later attempt that uses the same `key` gets the same child.
        """
        encoded = self._job.encode(metadata, "metadata")
        operation = ops.Spawn(agent, text, name, background, encoded, key, self._call_id, self._span.trace())
        return Child(self._job, *await self._job.operations.execute(operation))


def job_of(context: JobContext) -> Job:
    """For runwire's own modules. It is a function because each method of `JobContext` is a public name."""
    return context._job
