"""Has `ChatOpenAI` ask for its tokens in a stream, unless its `stream_usage` says otherwise.

A whole response always has them. But a turn makes every model stream, and with a `base_url` LangChain then
does not ask, so the answer would be billed as free. LangChain has no hook for this. Outside a turn, the
wrapped method does what it did.
"""

import sys
from contextvars import ContextVar
from functools import cache
from typing import Any

_is_in_turn = ContextVar("is_in_turn", default=False)


def apply_to_this_task() -> None:
    """Apply the change to the current task, and to the tasks and threads that it starts."""
    _is_in_turn.set(True)


def prepare_models() -> None:
    """Call this before each request. The package is optional, and a graph may import it at any time."""
    if module := sys.modules.get("langchain_openai.chat_models.base"):
        _wrap(module.BaseChatOpenAI)


@cache
def _wrap(model_class: Any) -> None:
    decide: Any = getattr(model_class, "_should_stream_usage", None)  # without it, the wrapper is unused

    def decide_with_default(model: Any, *arguments: Any, **options: Any) -> Any:
        if _is_in_turn.get() and model.stream_usage is None:
            model = model.model_copy(update={"stream_usage": True})
        return decide(model, *arguments, **options)

    model_class._should_stream_usage = decide_with_default
