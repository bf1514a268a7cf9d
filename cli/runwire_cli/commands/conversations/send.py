"""`runwire send`: sends a message, and prints its answer as it comes."""

import asyncio
import sys
from contextlib import AsyncExitStack, suppress
from itertools import dropwhile
from typing import Annotated

import typer

from runwire import Client, Message, Run, RunState, RunwireError, Sent, Text, TurnEnded, TurnState, View
from runwire.internal import TranscriptDiff, read_patiently
from runwire_cli.commands.options import TIMEOUT_S, DataFolder, Json, RunId, Space, Timeout, Url, connect
from runwire_cli.output.answer_printer import AnswerPrinter
from runwire_cli.output.rows import diff_under, printed_row, waiting_rows
from runwire_cli.output.status import length_notice
from runwire_cli.output.terminal import print_json, say
from runwire_cli.output.watching import next_state, watching
from runwire_protocol.commands import Mode


async def send(
    run_id: RunId,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The message.")],
    agent: Annotated[
        str | None,
        typer.Option(
            help="The agent or sub-agent that answers. For a new run, by default the only agent on offer."
        ),
    ] = None,
    mode: Annotated[
        Mode | None, typer.Option(case_sensitive=False, help="What happens if the run is busy.")
    ] = None,
    url: Url = None,
    data: DataFolder = None,
    space: Space = "default",
    timeout_s: Timeout = TIMEOUT_S,
    json: Json = False,
) -> None:
    """Send a message, and print the answer as it comes. Creates the run if it is new."""
    async with connect(url, data, space, timeout_s) as client:
        offered = await client.agents()
        run = await _find_or_create(client, run_id, agent, offered)
        async with AsyncExitStack() as views:
            view = await views.enter_async_context(watching(run))
            before = view.state
            sent = await run.send(text, mode=mode, to=agent)
            if sent.run_id == run.id:
                _warn_of_missing_agents(view.state, agent, offered)
            else:
                say(f"It went to the sub-agent in {sent.run_id}.")
                await views.aclose()
                run = client.run(sent.run_id)
                view = await views.enter_async_context(watching(run))
                before = view.state
            if sent.generation is None:
                say("The run is busy, so the message is queued.")
            printer = None if json else AnswerPrinter(named=len(before.agents) > 1)
            follower = _AnswerFollower(run, before, sent, printer)
            messages = await follower.follow(view)
    if json:
        print_json(messages)
    for turn in follower.turns.values():
        if turn.state == "failed":  # another agent did answer, or `follow` would have raised
            say(f"{turn.agent}: {TurnEnded(turn.state, turn.reason, turn.error)}")
        elif turn.reason == "length":
            say(length_notice(turn))


def _warn_of_missing_agents(state: RunState, agent: str | None, offered: list[str]) -> None:
    """Tell the person about each agent that the message goes to and that no worker offers."""
    for name in state.agents:
        is_addressed = name.lower() == agent.lower() if agent else name not in state.muted
        if is_addressed and name not in offered:
            say(f"No worker offers {name!r} yet. Waiting for one: start it with `runwire worker`.")


async def _find_or_create(client: Client, id: str, agent: str | None, offered: list[str]) -> Run:
    """Return the run with this id. If it is new, create it with `agent`, or with the only one on offer."""
    try:
        await client.run(id).history(limit=1)
    except RunwireError as error:
        if error.code != "not_found":
            raise
    else:
        return client.run(id)
    if not agent and len(offered) != 1:
        on_offer = f"On offer: {', '.join(offered)}." if offered else "No worker offers one yet."
        raise RunwireError("invalid", f"Run {id!r} is new, so name its agent with --agent. {on_offer}")
    return await client.create_run(id, agents=[agent] if agent else offered)


class _AnswerFollower:
    """Follows a run and prints the answer to one sent message, though others may be talking in it too."""

    def __init__(self, run: Run, before: RunState, sent: Sent, printer: AnswerPrinter | None) -> None:
        self.turns: dict[str, TurnState] = {}
        """The turns that answer the message, by id."""
        self._run = run
        self._sent = sent
        self._printer = printer
        self._diff = TranscriptDiff(run)
        self._generation = sent.generation
        """The generation of the exchange that answers the message, or None while the message is queued."""
        self._earlier_ids: set[str] = set()
        """The messages before the sent one, which are not printed.

        A steering message joins an exchange that may have written some of its answer already.
        """
        self._known_rows = {key: row for key, row in waiting_rows(run, before).items() if key.kind == "child"}
        """The rows that are not printed again unless they change.

        It starts with the sub-agents from before the send. A question that was open then is still printed,
        because it may hold this message up.
        """

    async def follow(self, view: View[RunState]) -> list[Message]:
        """Print the answer as it streams, and return its messages when the exchange has ended."""
        result = asyncio.create_task(self._sent.result())
        state = None
        try:
            while not result.done():
                changed = asyncio.create_task(next_state(view, state))
                await asyncio.wait([result, changed], return_when=asyncio.FIRST_COMPLETED)
                if not changed.cancel():
                    state = changed.result()
                    await self._show(state)
            if state := await read_patiently(self._run.state):  # the result can overtake the last broadcasts
                await self._show(state)
            for message in result.result():
                if self._printer and message.id not in self._earlier_ids:
                    self._printer.finish(message)
            return result.result()
        finally:
            result.cancel()
            with suppress(asyncio.CancelledError, RunwireError):
                await result
            if self._printer:
                self._printer.close()

    async def _show(self, state: RunState) -> None:
        """Print the answer's new text on standard output, and new reasons for waiting on standard error."""
        since_sent = list(dropwhile(lambda message: message.id != self._sent.id, state.messages))
        if since_sent:
            self._earlier_ids = {message.id for message in state.messages[: -len(since_sent)]}
        if since_sent and self._generation is None:
            answers = dropwhile(lambda message: message.role != "assistant", since_sent)
            # The queued message has been promoted. The latest exchange is the one that answers it, unless a
            # user has sent to this run again since the answer began.
            if all(message.role != "user" or message.to_run_id for message in answers):
                self._generation = max((turn.generation for turn in state.turns), default=None)
        self.turns |= {turn.id: turn for turn in state.turns if turn.generation == self._generation}
        if self._printer and self.turns:
            for message, parts, status in await self._diff.compare(since_sent or state.messages):
                if message.role == "assistant" and message.turn_id in self.turns:
                    text = "".join(part.text for part in parts if isinstance(part, Text))
                    self._printer.add(message, text, status)
        rows = waiting_rows(self._run, state)
        for key, row in rows.items():
            if self._known_rows.get(key) != row:
                say(await printed_row(self._run, state, key, row))
                print(diff_under(state, key), end="", file=sys.stderr, flush=True)
        self._known_rows = rows
