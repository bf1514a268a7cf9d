"""The finish reasons by which providers say that a model's response is incomplete."""

from typing import Literal

Shortfall = Literal["length", "filtered", "broken"]
"""Why a response is incomplete: a token limit cut it, a filter did, or the server failed."""

_REASONS: dict[Shortfall, str] = {
    "length": "length max_output_tokens max_tokens model_context_window_exceeded model_length token_limit",
    "filtered": "blocklist content_filter content_filtered error_toxic guardrail_intervened image_safety "
    "prohibited_content recitation refusal safety sensitive spii",
    "broken": "abort aborted canceled cancelled engine_overloaded error error_limit failed "
    "function_call_filter insufficient_system_resource malformed_function_call network_error repetition "
    "time_limit timeout unexpected_tool_call",
}
_SHORTFALLS = {reason: shortfall for shortfall, reasons in _REASONS.items() for reason in reasons.split()}


def shortfall_of(finish_reason: object) -> Shortfall | None:
    """Say how a response that ended with this reason is incomplete, or None if the reason does not say."""
    return _SHORTFALLS.get(str(finish_reason).partition(":")[0].lower())  # Gemini adds a detail
