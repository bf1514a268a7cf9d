"""Watches every model in a graph through LangChain's callbacks, whether or not its output is shown."""

import json
from collections import defaultdict
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.frameworks import call_cut_short

_FINISH_REASON_FIELDS = ("finish_reason", "stop_reason", "stopReason", "done_reason")


class ModelCallbacks(BaseCallbackHandler):
    """Collects the token counts and errors of a graph's models, and fails the turn if a call was cut off."""

    run_inline = True
    raise_error = True

    def __init__(self) -> None:
        self.tokens: dict[str | None, tuple[int, int]] = {}
        """The input and output tokens used so far, by the model's name."""
        self.errors: list[BaseException] = []
        """The exceptions that models have raised, to tell them from those of the graph's own code."""
        self._raw_arguments: defaultdict[UUID, defaultdict[object, str]] = defaultdict(
            lambda: defaultdict(str)
        )
        """Each tool call's arguments as the model wrote them, by model request and call.

        LangChain closes any JSON that was left open, so its parsed arguments do not show a cut.
        """

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any) -> None:
        for call_chunk in getattr(getattr(chunk, "message", None), "tool_call_chunks", ()):
            call = call_chunk["id"] if call_chunk["index"] is None else call_chunk["index"]
            self._raw_arguments[run_id][call] += call_chunk["args"] or ""

    def on_llm_error(self, error: BaseException, **_: Any) -> None:
        self.errors.append(error)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        has_broken_json = any(map(_is_broken_json, self._raw_arguments.pop(run_id, {}).values()))
        for choices in response.generations:
            message: Any = getattr(choices[0], "message", None) if choices else None
            if usage := getattr(message, "usage_metadata", None):
                model = message.response_metadata.get("model_name")
                read, written = self.tokens.get(model, (0, 0))
                self.tokens[model] = read + usage["input_tokens"], written + usage["output_tokens"]
            has_calls = getattr(message, "tool_calls", None)
            if has_calls and (has_broken_json or _is_cut_short(message.response_metadata)):
                raise call_cut_short()


def _is_broken_json(arguments: str) -> bool:
    """Whether `arguments` is neither blank nor starts with a whole JSON value."""
    try:
        json.JSONDecoder(strict=False).raw_decode(arguments.strip() or "{}")
    except ValueError:
        return True
    return False


def _is_cut_short(metadata: dict[str, Any]) -> bool:
    """Whether a response's metadata says that it is incomplete, in any of the ways that providers say so."""
    reasons = {str(metadata.get(name)).lower() for name in _FINISH_REASON_FIELDS}
    return any(map(shortfall_of, reasons)) or metadata.get("status") == "incomplete"
