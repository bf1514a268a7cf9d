"""What is heard of a graph's models through LangChain's callbacks."""

import json
from collections import defaultdict
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from runwire.adapters.formats.content import CUT_SHORT
from runwire.adapters.frameworks import call_cut_short


class Models(BaseCallbackHandler):
    """Keeps the tokens and the errors of every model in the graph, shown or not, and stops a cut call."""

    run_inline = raise_error = True

    def __init__(self) -> None:
        self.tokens: dict[str | None, tuple[int, int]] = {}
        self.errors: list[BaseException] = []
        self._arguments: defaultdict[UUID, defaultdict[object, str]] = defaultdict(lambda: defaultdict(str))
        """Each call's as its model wrote them. LangChain closes whatever JSON was left open."""

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any) -> None:
        for piece in getattr(getattr(chunk, "message", None), "tool_call_chunks", ()):
            call = piece["id"] if piece["index"] is None else piece["index"]
            self._arguments[run_id][call] += piece["args"] or ""

    def on_llm_error(self, error: BaseException, **_: Any) -> None:
        self.errors.append(error)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        is_open = any(map(_is_left_open, self._arguments.pop(run_id, {}).values()))
        for choices in response.generations:
            message: Any = getattr(choices[0], "message", None) if choices else None
            if usage := getattr(message, "usage_metadata", None):
                model = message.response_metadata.get("model_name")
                read, written = self.tokens.get(model, (0, 0))
                self.tokens[model] = read + usage["input_tokens"], written + usage["output_tokens"]
            if getattr(message, "tool_calls", None) and (is_open or _is_cut_short(message.response_metadata)):
                raise call_cut_short()


def _is_left_open(arguments: str) -> bool:
    try:
        json.JSONDecoder(strict=False).raw_decode(arguments.strip() or "{}")
    except ValueError:
        return True
    return False


def _is_cut_short(metadata: dict[str, Any]) -> bool:
    names = ("finish_reason", "stop_reason", "stopReason", "done_reason")
    reasons = {str(metadata.get(name)).lower() for name in names}
    return bool(reasons & CUT_SHORT or metadata.get("status") == "incomplete")
