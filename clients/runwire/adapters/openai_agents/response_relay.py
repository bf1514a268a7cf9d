"""Shows one response of a model in a turn: its text, its reasoning and its calls."""

import base64
from collections.abc import Awaitable, Callable
from typing import Any, Literal

from runwire.adapters.finish_reasons import shortfall_of
from runwire.adapters.fitting.refusals import OutOfTokens
from runwire.adapters.formats.content import Json
from runwire.adapters.frameworks import MODEL_FAILURES, call_cut_short
from runwire.adapters.openai_agents import items
from runwire.adapters.openai_agents.open_calls import OpenCalls
from runwire.adapters.openai_agents.sdk_patches import NO_FINISH_REASON
from runwire.agents.turn import Turn
from runwire_protocol.content.parts import File, Reasoning, Text
from runwire_protocol.logs import log

_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.error", "error")


class ResponseRelay:
    """Writes the events of one response to a turn. `name_speaker` is called before the first of it is shown.

    The text of a response that `is_guarded` waits for `release`, so that nobody sees what a guardrail blocks.
    A call cannot be taken back, so each waits for `input_passed`.
    """

    def __init__(
        self,
        turn: Turn,
        calls: OpenCalls,
        name_speaker: Callable[[], Awaitable[None]],
        input_passed: Callable[[], Awaitable[None]],
        *,
        is_guarded: bool,
    ) -> None:
        self._turn = turn
        self._calls = calls
        self._name_speaker = name_speaker
        self._input_passed = input_passed
        self.is_guarded = is_guarded
        self.has_output = False
        self.has_ended = False
        self.has_image = False
        self.items: list[Json] = []
        """The response's items, once it is complete."""
        self._has_text = False
        self._is_released = False
        self._has_ended_a_message = False
        self._incomplete_reason: object = None
        self._last_places: dict[str, tuple[int, int]] = {}
        """For text and for reasoning: the item, and the part of it, that the last delta belonged to."""
        self._begun_calls: dict[int, Any] = {}
        self._done_calls: dict[str, Json] = {}

    @property
    def has_answered(self) -> bool:
        """Whether the response has more than reasoning."""
        return bool(self._has_text or self._begun_calls or self._has_ended_a_message)

    async def show(self, event: Any) -> None:
        self.has_ended |= event.type in _ENDINGS
        self._has_text |= event.type == "response.output_text.delta" and bool(event.delta.strip())
        match event.type:
            case "response.output_text.delta" if not self.is_guarded:
                await self._write("text", (event.output_index, 0), event.delta)
            case "response.reasoning_summary_text.delta":
                await self._write("reasoning", (event.output_index, event.summary_index), event.delta)
            case "response.reasoning_text.delta":
                await self._write("reasoning", (event.output_index, event.content_index), event.delta)
            case "response.output_item.added" if event.item.type in ("function_call", "custom_tool_call"):
                self._begun_calls[event.output_index] = event.item
            case "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta":
                if (call := self._begun_calls.get(event.output_index)) and not self._turn.silent:
                    await self._begin()
                    await self._turn.write_arguments(call.call_id, call.name, event.delta)
            case "response.output_item.done":
                await self._show_if_hosted(items.to_json(event.item))
            case "response.incomplete":
                self._incomplete_reason = getattr(event.response.incomplete_details, "reason", None)
            case "response.completed":
                await self._complete([items.to_json(item) for item in event.response.output])

    async def _begin(self) -> None:
        if not self.has_output:
            self.has_output = True
            await self._name_speaker()

    async def _write(self, kind: Literal["text", "reasoning"], place: tuple[int, int], text: str) -> None:
        if text:
            await self._begin()
            gap = "" if self._last_places.get(kind, place) == place else "\n\n"
            self._last_places[kind] = place
            await self._turn.write(gap + text, kind=kind)

    async def _show_if_hosted(self, item: Json) -> None:
        """Show a call that the provider ran. Its result is in the same item, or in one that follows."""
        id = item.get("call_id")
        if item["type"].endswith("_output") and id in self._done_calls:
            await self._report(self._done_calls[id])
            await self._calls.finish_with(item, is_error=False)
        elif item["type"].endswith("_call") and id:
            self._done_calls[id] = item
        elif item["type"].endswith("_call"):
            await self._report(item)
            outcomes = (item.get(name) for name in ("error", "output", "outputs", "results", "status"))
            is_error = bool(item.get("error")) or item.get("status") == "failed"
            await self._calls.finish(items.id_of(item), next(filter(None, outcomes), ""), is_error=is_error)
            if item["type"] == "image_generation_call" and item.get("result"):
                self.has_image = True
                media_type = f"image/{item.get('output_format') or 'png'}"
                await self._turn.add_part(File(media_type, base64.b64decode(item["result"])))

    async def _report(self, call: Json) -> None:
        await self._input_passed()
        await self._begin()
        await self._calls.add(items.to_tool_call(call, continues=self._has_ended_a_message))
        self._has_ended_a_message = True

    async def _complete(self, output: list[Json]) -> None:
        self.items = output
        calls = items.calls_to_run(output)
        if calls or not self.is_guarded:  # no guardrail checks what a model says before its calls
            await self.release()
        for call in calls:
            await self._report(call)

    async def release(self) -> None:
        """Write the text of a complete response if it was not streamed, and store its items with it."""
        if self._is_released or not self.items:
            return
        self._is_released = True
        await self._begin()
        text = items.text_of(self.items)
        if "text" not in self._last_places:
            await self._turn.write(text)
        kept = [_to_keep(item) for item in self.items]
        data = items.to_provider_data(items=kept, continues=self._has_ended_a_message)
        await self._turn.add_part((Text if text else Reasoning)("", provider_data=data))
        for source in items.sources_of(self.items):
            await self._turn.add_part(source)

    async def keep_if_cut_short(self) -> bool:
        """Keep an answer that the token limit cut, and say if it did. Raises for any other incomplete one."""
        reason = self._incomplete_reason
        if reason == NO_FINISH_REASON:
            raise MODEL_FAILURES.cut_off()
        if shortfall_of(reason) != "length":
            if reason:
                log.warning("model_failed", run=self._turn.run_id, agent=self._turn.agent, reason=reason)
            MODEL_FAILURES.check_finish(reason)
            return False
        if self._begun_calls:
            raise call_cut_short()
        if not self._has_text:
            raise OutOfTokens
        await self._turn.cut_short()
        return True


def _to_keep(item: Json) -> Json:
    """Leave out of an item an image that is stored as a file, and the id of an approval that is not kept."""
    if item["type"] == "image_generation_call":
        return {**item, "result": None}
    return {name: value for name, value in item.items() if name != "approval_request_id"}
