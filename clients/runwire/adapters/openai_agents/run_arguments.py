"""The arguments of `Runner.run_streamed`: the user's, with what a transcript needs besides."""

import inspect
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import agents
from agents.run_config import CallModelData, CallModelInputFilter, ModelInputData

_OTHER_HISTORIES = ("session", "conversation_id", "previous_response_id", "auto_previous_response_id")


def for_run(arguments: dict[str, Any], agent: agents.Agent[Any], *, is_mid_turn: bool) -> dict[str, Any]:
    """Return a copy of the arguments that `per_turn` gave, with a `RunConfig` as `run_config`.

    `is_mid_turn` says that the run goes on after calls which an earlier run made for the same turn.
    """
    for name in _OTHER_HISTORIES:
        if arguments.get(name):
            raise TypeError(f"per_turn must not give {name}: the run's transcript is the history")
    config = arguments.get("run_config") or {}
    config = agents.RunConfig(**config) if isinstance(config, dict) else config
    config = replace(config, call_model_input_filter=partial(_model_input, config.call_model_input_filter))
    return {**arguments, "run_config": _without_forced_call(config, agent) if is_mid_turn else config}


def _without_forced_call(config: agents.RunConfig, agent: agents.Agent[Any]) -> agents.RunConfig:
    """Lift a `tool_choice` that forces a call, as the SDK does once a run has made that call."""
    choice = agent.model_settings.resolve(config.model_settings).tool_choice
    if choice in (None, "auto", "none") or not agent.reset_tool_choice:
        return config
    settings = config.model_settings or agents.ModelSettings()
    return replace(config, model_settings=replace(settings, tool_choice="auto"))


async def _model_input(users_filter: CallModelInputFilter | None, data: CallModelData[Any]) -> ModelInputData:
    data.model_data.input = _with_unique_call_ids(data.model_data.input)
    filtered = users_filter(data) if users_filter else data.model_data
    return await filtered if inspect.isawaitable(filtered) else filtered


def _with_unique_call_ids(items: list[Any]) -> list[Any]:
    """Add a number to each id that an earlier call has too, as happens with local servers.

    The SDK would take such calls for one, and send the last one's arguments in the place of the first.
    """
    uses: Counter[str] = Counter()
    renamed = []
    for item in items:
        if item.get("type") in ("function_call", "function_call_output"):
            id = item["call_id"]
            uses[id] += item["type"] == "function_call"
            item = {**item, "call_id": f"{id}{uses[id]:04}"} if uses[id] > 1 else item
        renamed.append(item)
    return renamed
