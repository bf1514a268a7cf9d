"""Writes the tokens of a graph's models to the draft of an answer, one response after another."""

from dataclasses import dataclass, field

from langchain_core.messages import AIMessageChunk

from runwire.adapters.langgraph.draft import AnswerDraft
from runwire.adapters.langgraph.parts import ResponseParts, response_parts


@dataclass
class _Stream:
    """One response of a node's model."""

    unwritten: list[AIMessageChunk] = field(default_factory=list)
    written: ResponseParts | None = None
    """The draft's response, once the stream has its turn."""
    calls: dict[int | str | None, tuple[str, str]] = field(default_factory=dict)
    """Each call's id and name, by its index. Only a call's first chunk has them."""
    is_over: bool = False


class TokenWriter:
    """Writes the first response that is streaming. Those of nodes that run beside it wait their turn."""

    def __init__(self, draft: AnswerDraft) -> None:
        self._draft = draft
        self.reset()

    def reset(self) -> None:
        """Forget all streams, because the draft is being corrected to the graph's state."""
        self._waiting: list[_Stream] = []
        self._latest: dict[str, _Stream] = {}
        """The latest stream of each node."""
        self._failed: list[_Stream] = []

    @property
    def mid_answer(self) -> bool:
        """Whether some model has begun a response and has not finished it."""
        return bool(self._waiting or self._failed)

    @property
    def cut_off(self) -> ResponseParts:
        """What is shown of a response that has failed, or is unfinished."""
        return next((stream.written for stream in self._failed + self._waiting if stream.written), [])

    def fail(self, node: str) -> None:
        """Note that a node's response has failed. It stays shown until a retry, or anything else, follows."""
        if stream := self._latest.pop(node, None):
            self._failed.append(stream)

    def start(self, node: str) -> None:
        """Note that a node has asked a model again, so that a failure now is not its last response's."""
        if node in self._latest and self._latest[node].is_over:
            del self._latest[node]

    async def write(self, node: str, chunk: AIMessageChunk) -> None:
        await self._remove_failed()
        stream = self._latest.get(node)
        if stream is None or stream.is_over:
            stream = self._latest[node] = _Stream()
            self._waiting.append(stream)
        stream.unwritten.append(chunk)
        stream.is_over = chunk.chunk_position == "last"
        while self._waiting:
            await self._catch_up(self._waiting[0])
            if not self._waiting[0].is_over:
                break
            self._draft.end_response()
            del self._waiting[0]

    async def _remove_failed(self) -> None:
        while self._failed:
            failed = self._failed.pop()
            self._waiting = [stream for stream in self._waiting if stream is not failed]
            if failed.written is not None:
                await self._draft.remove(failed.written)

    async def _catch_up(self, stream: _Stream) -> None:
        stream.written = self._draft.responses[-1]
        for chunk in stream.unwritten:
            await self._draft.write(response_parts(chunk))
            for piece in chunk.tool_call_chunks:
                index = piece["id"] if piece["index"] is None else piece["index"]
                if piece["id"] and piece["name"]:
                    stream.calls[index] = piece["id"], piece["name"]
                if index in stream.calls:
                    await self._draft.write_arguments(*stream.calls[index], piece["args"] or "")
        stream.unwritten.clear()
