"""Shows a run of the SDK in a turn: who speaks, each response, the tools' results, and the final output.

The SDK does not wait for the reader of its events, but it does wait for its hooks. So the hooks keep the
order: a tool starts only once its call is stored, and a request only once the results before it are.
"""

import asyncio
from collections.abc import Iterator
from functools import partial
from typing import Any

import agents
from agents.tool import default_tool_timeout_error_message
from agents.tool_context import ToolContext

from runwire.adapters.formats.content import Json
from runwire.adapters.frameworks import MODEL_FAILURES, to_plain_json
from runwire.adapters.openai_agents import guardrails, items, sdk_patches
from runwire.adapters.openai_agents.memory import AgentsMemory
from runwire.adapters.openai_agents.open_calls import OpenCalls
from runwire.adapters.openai_agents.response_relay import ResponseRelay
from runwire.adapters.token_counts import RunningTotal
from runwire.agents.turn import Turn
from runwire_protocol.content.values import as_text

WITHHELD = "The tool ran, and a guardrail blocked its result."
ID_IN_USE = "The call was not run: the model gave it the id of an earlier call."
PASSED_ON = "The call was approved. What came of it is part of a later result."


class RunRelay(agents.RunHooks[Any]):
    """Starts a run with `arguments`, and writes it to a turn. It calls any `hooks` among those too."""

    def __init__(self, turn: Turn, memory: AgentsMemory, arguments: dict[str, Any]) -> None:
        self._turn = turn
        self._memory = memory
        self._arguments = {**arguments, "hooks": self}
        self._users_hooks: agents.RunHooks[Any] = arguments.get("hooks") or agents.RunHooks()
        self._response_shown = asyncio.Semaphore(0)
        self._named_speaker: str | None = None
        self._returned_ids: set[str] = set()
        self.calls = OpenCalls(turn)
        self.passed_on: list[str] = []
        """The ids of the approved calls that another agent or a server runs, whose results are not told."""
        self.has_handed_off = False

    def start(self, agent: agents.Agent[Any], start: Any) -> agents.RunResultStreaming:
        """Start the run from its input, or go on with it from its state."""
        arguments = self._arguments
        checks = len(agent.input_guardrails) + len(arguments["run_config"].input_guardrails or ())
        if isinstance(start, agents.RunState):  # it has its context, and has passed the input guardrails
            arguments, checks = {**arguments, "context": None}, 0
        self._result = agents.Runner.run_streamed(agent, start, **arguments)
        self._input_passed = partial(guardrails.wait_until_passed, self._result, checks)
        self.usage = RunningTotal(self._turn, lambda: self._result.context_wrapper.usage)
        """The run's tokens, with those of agents as tools."""
        self.response = self._new_response(self._result.last_agent)
        return self._result

    def _new_response(self, agent: agents.Agent[Any]) -> ResponseRelay:
        name_speaker = partial(self._name_speaker, agent.name)
        is_guarded = bool(agent.output_guardrails or self._arguments["run_config"].output_guardrails)
        return ResponseRelay(self._turn, self.calls, name_speaker, self._input_passed, is_guarded=is_guarded)

    async def _name_speaker(self, name: str) -> None:
        if name != self._named_speaker:
            self._named_speaker = name
            await self._turn.annotate({"speaker": name})

    async def show(self, event: Any) -> None:
        """Show an event of the model's present response."""
        await self.response.show(event)
        if event.type in ("response.completed", "response.incomplete"):
            self.usage.model_name = event.response.model
            for _, earlier in self._outputs():  # the SDK runs no second call with the same id
                await self.calls.finish(items.id_of(earlier), ID_IN_USE, is_error=True)
            self._response_shown.release()

    async def show_results(self) -> None:
        """Give the open calls the results that the run has for them by now."""
        while self.passed_on:
            await self.calls.finish(self.passed_on.pop(0), PASSED_ON, is_error=False)
        for item, output in self._outputs():
            is_function = output["type"] == "function_call_output" and item.type != "handoff_output_item"
            await self.calls.finish_with(
                output, is_error=is_function and items.id_of(output) not in self._returned_ids
            )

    def _outputs(self) -> Iterator[tuple[agents.RunItem, Json]]:
        """The run's results so far, each with its JSON. None are needed unless a call is open."""
        for item in self._result.new_items if self.calls.open else ():
            if isinstance(item, agents.ToolCallOutputItem | agents.HandoffOutputItem):
                yield item, items.to_json(item.to_input_item())

    async def end(self) -> None:
        """Show what is left of a run that has its final output."""
        await self.show_results()
        output = self._result.final_output
        if self._is_models_own(output):
            await self.response.release()
            if not (items.text_of(self.response.items).strip() or self.response.has_image):
                raise MODEL_FAILURES.no_answer()
        else:
            await self._turn.retract()
            await self._name_speaker(self._result.last_agent.name)
            await self._turn.write(as_text(to_plain_json(output)))

    def _is_models_own(self, output: Any) -> bool:
        """Whether the final output is the last response, and not what a tool or an error handler gave."""
        said = [item for item in self.response.items if item["type"] == "message"][-1:]
        if not self.response.has_ended or items.calls_to_run(self.response.items):
            return False
        if self._result.last_agent.output_type in (None, str):
            return bool((output or "") == items.text_of(said))
        messages = [item for item in self._result.new_items if isinstance(item, agents.MessageOutputItem)]
        return items.text_of(items.to_json(item.raw_item) for item in messages[-1:]) == items.text_of(said)

    async def withhold(self) -> None:
        """Take back all that is left of a final output which a guardrail has blocked."""
        await self._turn.retract()
        await self.calls.finish_all(WITHHELD, is_error=True)

    # The SDK's hooks

    async def on_llm_start(self, context: Any, agent: Any, system_prompt: Any, input_items: Any) -> None:
        await self.response.release()
        await self.show_results()
        await self.calls.finish_all("The call was not run.", is_error=True)
        await self.usage.report()
        self.response = self._new_response(agent)
        sdk_patches.note_call_ids(input_items)
        await self._users_hooks.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        await self._response_shown.acquire()
        await self.usage.report()
        await self._users_hooks.on_llm_end(context, agent, response)

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: object) -> None:
        """Show a function's result at once. The run has it only when the others of its round are in too."""
        if isinstance(context, ToolContext) and context.tool_call:
            is_error = sdk_patches.has_failed(context) or _is_timeout(tool, result)
            if not is_error:
                self._returned_ids.add(context.tool_call_id)
            may_be_blocked = self.response.is_guarded and agent.tool_use_behavior != "run_llm_again"
            if isinstance(tool, agents.FunctionTool) and not (may_be_blocked or tool.output_json_schema):
                output = agents.ItemHelpers.tool_call_output_item(context.tool_call, result)
                await self.calls.finish_with(items.to_json(output), is_error=is_error)
        await self._users_hooks.on_tool_end(context, agent, tool, result)

    async def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        self.has_handed_off = True
        self._memory.speaker = to_agent.name
        await self._memory.save()
        await self._users_hooks.on_handoff(context, from_agent, to_agent)

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        await self._users_hooks.on_tool_start(context, agent, tool)

    async def on_agent_start(self, context: Any, agent: Any) -> None:
        await self._users_hooks.on_agent_start(context, agent)

    async def on_agent_end(self, context: Any, agent: Any, output: Any) -> None:
        await self._users_hooks.on_agent_end(context, agent, output)


def _is_timeout(tool: Any, result: object) -> bool:
    seconds = getattr(tool, "timeout_seconds", None)
    if not (seconds and isinstance(result, str)):
        return False
    return result == default_tool_timeout_error_message(tool_name=tool.name, timeout_seconds=seconds)
