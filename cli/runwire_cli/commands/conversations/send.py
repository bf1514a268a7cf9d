"""`runwire send`: send a message, and print its answer as it comes."""

import asyncio
import sys
from contextlib import AsyncExitStack, suppress
from itertools import dropwhile
from typing import Annotated

import typer

from runwire import Client, Message, Run, RunState, RunwireError, Sent, Text, TurnEnded, TurnState, View
from runwire.sync.message_diff import fetch
from runwire_cli.commands.options import TIMEOUT_S, DataFolder, Json, RunId, Space, Timeout, Url, connect
from runwire_cli.output.answer_text import Answer
from runwire_cli.output.reader import Reader, next_state, watching
from runwire_cli.output.screen import diff_under, in_full, waiting_rows
from runwire_cli.output.terminal import print_json, say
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
                _say_who_is_missing(view.state, agent, offered)
            else:
                say(f"It went to the sub-agent in {sent.run_id}.")
                await views.aclose()
                run = client.run(sent.run_id)
                view = await views.enter_async_context(watching(run))
                before = view.state
            if sent.generation is None:
                say("The run is busy, so the message is queued.")
            exchange = _Exchange(run, before, sent, None if json else Answer(named=len(before.agents) > 1))
            messages = await exchange.follow(view)
    if json:
        print_json(messages)
    for turn in exchange.turns.values():
        if turn.state == "failed":  # but another agent answered, or `follow` would have raised
            say(f"{turn.agent}: {TurnEnded(turn.state, turn.reason, turn.error)}")


def _say_who_is_missing(state: RunState, agent: str | None, offered: list[str]) -> None:
    for name in state.agents:
        if name not in offered and (name.lower() == agent.lower() if agent else name not in state.muted):
            say(f"No worker offers {name!r} yet. Waiting for one: start it with `runwire worker`.")


async def _find_or_create(client: Client, id: str, agent: str | None, offered: list[str]) -> Run:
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


class _Exchange:
    """Picks the answer to one message out of a run in which others may be talking too."""

    def __init__(self, run: Run, before: RunState, sent: Sent, answer: Answer | None) -> None:
        self.turns: dict[str, TurnState] = {}
        self._run, self._sent, self._answer = run, sent, answer
        self._reader = Reader(run)
        self._generation = sent.generation
        self._earlier: set[str] = set()
        """A steering message joins an exchange that may have said things already."""
        self._rows = {id: row for id, row in waiting_rows(run, before).items() if id.startswith("child ")}
        """What needs no saying. A question that was open before still does: it may hold this message up."""

    async def follow(self, view: View[RunState]) -> list[Message]:
        result, state = asyncio.create_task(self._sent.result()), None
        try:
            while not result.done():
                changed = asyncio.create_task(next_state(view, state))
                await asyncio.wait([result, changed], return_when=asyncio.FIRST_COMPLETED)
                if not changed.cancel():
                    await self._show(state := changed.result())
            if state := await fetch(self._run.state):  # the result can overtake the last broadcasts
                await self._show(state)
            for message in result.result():
                if self._answer and message.id not in self._earlier:
                    self._answer.finish(message)
            return result.result()
        finally:
            result.cancel()
            with suppress(asyncio.CancelledError, RunwireError):
                await result
            if self._answer:
                self._answer.close()

    async def _show(self, state: RunState) -> None:
        since = list(dropwhile(lambda message: message.id != self._sent.id, state.messages))
        if since:
            self._earlier = {message.id for message in state.messages[: -len(since)]}
        if since and self._generation is None:
            answers = dropwhile(lambda message: message.role != "assistant", since)
            # After another message of a user, unless that went to a child, a later exchange may have begun.
            if all(message.role != "user" or message.to_run_id for message in answers):
                self._generation = max((turn.generation for turn in state.turns), default=None)
        self.turns |= {turn.id: turn for turn in state.turns if turn.generation == self._generation}
        if self._answer and self.turns:
            for message, parts, status in await self._reader.read(since or state.messages):
                if message.role == "assistant" and message.turn_id in self.turns:
                    text = "".join(part.text for part in parts if isinstance(part, Text))
                    self._answer.add(message, text, status)
        rows = waiting_rows(self._run, state)
        for id, row in rows.items():
            if self._rows.get(id) != row:
                say(await in_full(self._run, state, id, row))
                print(diff_under(state, id), end="", file=sys.stderr, flush=True)
        self._rows = rows
