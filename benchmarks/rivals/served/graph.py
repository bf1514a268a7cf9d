"""The LangGraph graph that every server runs: one node, which calls a streaming chat model."""

from collections.abc import AsyncIterator
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langgraph.graph import START, MessagesState, StateGraph

from benchmarks.rivals.served.model import tokens


class PacedModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "paced"

    def _generate(self, *_: Any, **__: Any) -> ChatResult:
        raise NotImplementedError("This model only streams.")

    async def _astream(
        self, messages: list[BaseMessage], *_: Any, **__: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        async for token in tokens(messages[-1].text):
            yield ChatGenerationChunk(message=AIMessageChunk(token))


async def answer(state: MessagesState) -> dict[str, list[BaseMessage]]:
    return {"messages": [await PacedModel().ainvoke(state["messages"])]}


graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
