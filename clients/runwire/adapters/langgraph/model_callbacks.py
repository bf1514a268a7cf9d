"""Watches every model in a graph through LangChain's callbacks, whether or not its output is shown."""

import json
import re
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import IncompleteStreamError
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult

from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.frameworks import MODEL_FAILURES, call_cut_short
from runwire.adapters.langgraph import stream_usage
from runwire.adapters.langgraph.parts import response_parts
from runwire.adapters.langgraph.signals import ModelFailed, ModelStarted, signal
from runwire.adapters.token_counts import TokenCounts, report_usage
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import File
from runwire_protocol.logs import log

_FINISH_REASON_FIELDS = (
    *("finish_reason", "normalized_finish_reason", "finish_state"),
    *("stop_reason", "stopReason", "done_reason", "status"),
)
_REPEATED = re.compile(r"^(.{1,200}?)\1+$")
"""Some servers end with two chunks, whose finish reason and model LangChain joins, as to `lengthlength`."""


@dataclass
class _Request:
    node: str = ""
    may_lack_reason: bool = False
    """Whether the model has `require_finish_signal=False`, for a server that gives no finish reason."""
    model: str | None = None
    counted: TokenCounts = field(default_factory=TokenCounts)
    """The tokens that its chunks have told of so far."""
    has_running_totals: bool = False
    """Whether its chunks repeat the input tokens. Each then has the total so far, which LangChain adds up."""
    has_streamed: bool = False
    arguments: defaultdict[object, str] = field(default_factory=lambda: defaultdict(str))
    """Each call's arguments as the model wrote them. LangChain closes open JSON, which would hide a cut."""

    def count(self, told: TokenCounts) -> None:
        is_total = 0 < told.input_tokens == self.counted.input_tokens
        self.has_running_totals |= is_total
        self.counted = told if is_total else self.counted.plus(told)


class ModelCallbacks(BaseCallbackHandler):
    """Collects the token counts and errors of a graph's models, and makes a broken response an error.

    The error is raised where the model was called, so the graph's own retries and fallbacks apply to it.
    """

    run_inline = True
    raise_error = True

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._unreported: deque[tuple[str | None, TokenCounts]] = deque()
        """The model and the tokens of each request that has ended. Other threads may add to it."""
        self.errors: list[BaseException] = []
        """The exceptions that models have raised, to tell them from those of the graph's own code."""
        self._reasons_by_text: dict[str, str | None] = {}
        """The finish reason of each response without calls. Nodes often copy the text to a new message."""
        self._requests: defaultdict[UUID, _Request] = defaultdict(_Request)

    def on_chat_model_start(
        self, serialized: Any, messages: Any, *, run_id: UUID, metadata: Any = None, **_: Any
    ) -> None:
        node = (metadata or {}).get("langgraph_checkpoint_ns", "")
        options = (serialized or {}).get("kwargs", {})
        model = (metadata or {}).get("ls_model_name")
        self._requests[run_id] = _Request(node, options.get("require_finish_signal") is False, model)
        stream_usage.prepare_models()
        signal(ModelStarted(node))

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any) -> None:
        request = self._requests[run_id]
        request.has_streamed = True
        message = getattr(chunk, "message", None)
        if isinstance(message, AIMessage) and message.usage_metadata:
            request.count(_tokens_of(message))
        for piece in getattr(message, "tool_call_chunks", ()):
            request.arguments[piece["id"] if piece["index"] is None else piece["index"]] += (
                piece["args"] or ""
            )

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        request = self._requests.pop(run_id, _Request())
        self._unreported.append((request.model, request.counted))
        self._fail(request, error)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        request = self._requests.pop(run_id, _Request())
        for choices in response.generations:
            message = getattr(choices[0], "message", None) if choices else None
            if isinstance(message, AIMessage):
                counts = request.counted if request.has_running_totals else _tokens_of(message)
                model = message.response_metadata.get("model_name") or request.model
                self._unreported.append((model and _REPEATED.sub(r"\1", model), counts))
                self._check(request, message)

    async def report_ended(self) -> None:
        """Report the tokens of the requests that have ended since the last report."""
        tokens: defaultdict[str | None, TokenCounts] = defaultdict(TokenCounts)
        while self._unreported:
            model, counts = self._unreported.popleft()
            tokens[model] = tokens[model].plus(counts)
        await report_usage(self._turn, tokens.items())

    async def report_all(self) -> None:
        """Once the graph has paused or is over, also report what the chunks of cancelled requests told."""
        self._unreported += [(request.model, request.counted) for request in list(self._requests.values())]
        self._requests.clear()
        await self.report_ended()

    def _check(self, request: _Request, message: AIMessage) -> None:
        reason = _finish_reason(message)
        has_calls = message.tool_calls or message.invalid_tool_calls
        # Providers' integrations name themselves. A fake or home-made model does not, and may give no reason.
        owes_reason = "model_provider" in message.response_metadata and not request.may_lack_reason
        if request.has_streamed and owes_reason and reason is None:
            raise self._fail(request, IncompleteStreamError(raw_message=message))
        has_broken_json = message.tool_calls and any(map(_is_broken_json, request.arguments.values()))
        if has_broken_json or (has_calls and shortfall_of(reason)):
            raise self._fail(request, call_cut_short())
        if shortfall_of(reason) == "broken":
            log.warning("model_failed", finish_reason=reason)
            raise self._fail(request, MODEL_FAILURES.failed(reason))
        if not message.tool_calls:
            self._reasons_by_text[message.text] = reason

    def _fail(self, request: _Request, error: BaseException) -> BaseException:
        self.errors.append(error)
        signal(ModelFailed(request.node))
        return error

    def is_cut_short(self, answer: AIMessage) -> bool:
        """Whether a token limit cut the graph's last response. Raises if it is filtered, or a model's blank.

        That is judged only at the end, because the graph may go on, or deal with such a response itself.
        """
        reason = _finish_reason(answer) or self._reason_for_copy(answer.text)
        MODEL_FAILURES.check_finish(reason)
        if shortfall_of(reason) == "length":
            return True
        has_files = any(isinstance(part, File) for part in response_parts(answer))
        if answer.text in self._reasons_by_text and not (answer.text.strip() or has_files):
            raise MODEL_FAILURES.no_answer()
        return False

    def _reason_for_copy(self, text: str) -> str | None:
        """Find the finish reason of the response that is this text, or else the last that is most of it."""
        if text in self._reasons_by_text:
            return self._reasons_by_text[text]
        sources = [
            each for each in self._reasons_by_text if 2 * len(each) >= len(text) and each.strip() in text
        ]
        return self._reasons_by_text[sources[-1]] if sources else None


def _tokens_of(message: AIMessage) -> TokenCounts:
    """A response's tokens. One from LangChain's cache has used none, and is marked by a cost of 0."""
    usage = message.usage_metadata
    if not usage or usage.get("total_cost") == 0:
        return TokenCounts()
    return TokenCounts(usage["input_tokens"], usage["output_tokens"])


def _finish_reason(message: AIMessage) -> str | None:
    """Find why a response ended, in any of the fields that providers use. A reason for a shortfall wins."""
    metadata = message.response_metadata
    given = (str(metadata[name]) for name in _FINISH_REASON_FIELDS if metadata.get(name))
    reasons = [_REPEATED.sub(r"\1", reason) for reason in given]
    if "incomplete" in reasons:
        reasons.append("length")
    return max(reasons, key=lambda reason: bool(shortfall_of(reason)), default=None)


def _is_broken_json(arguments: str) -> bool:
    """Whether `arguments` is neither blank nor starts with a whole JSON value."""
    try:
        json.JSONDecoder(strict=False).raw_decode(arguments.strip() or "{}")
    except ValueError:
        return True
    return False
