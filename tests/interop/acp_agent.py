"""A scripted agent on `agent-client-protocol`, which keeps its own memory of each session."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from uuid import uuid4

import acp
from acp import schema

OPTIONS = [
    schema.PermissionOption(option_id=kind, name=kind, kind=kind)
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]


def says(text):
    content = schema.TextContentBlock(type="text", text=text)
    return schema.AgentMessageChunk(session_update="agent_message_chunk", content=content)


def starts(id, title, **fields):
    return schema.ToolCallStart(session_update="tool_call", tool_call_id=id, title=title, **fields)


def updates(id, **fields):
    return schema.ToolCallProgress(session_update="tool_call_update", tool_call_id=id, **fields)


class Scripted:
    def __init__(self, gate):
        self.gate, self.memories, self.cancelled = gate, {}, set()

    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        return schema.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, cwd, **_):
        self.memories[session := uuid4().hex] = []
        return schema.NewSessionResponse(session_id=session)

    async def cancel(self, session_id, **_):
        self.cancelled.add(session_id)

    async def prompt(self, session_id, prompt, **_):
        self.cancelled.discard(session_id)
        *earlier, text = [block.text for block in prompt if block.type == "text"]
        memory = self.memories[session_id]
        if not memory and earlier:  # a recap: one line of explanation, then messages
            earlier = [json.loads(line).get("text") for line in earlier[1:] if line.startswith("{")]
        memory += [*filter(None, earlier), text]
        answer = ""
        async for delta in self.answer(session_id, text):
            answer += delta
            await self.client.session_update(session_id, says(delta))
        memory.append(answer)
        return schema.PromptResponse(stop_reason="cancelled" if session_id in self.cancelled else "end_turn")

    async def answer(self, session, text):
        if text == "hold":
            yield "Before. "
            while not (self.gate.exists() or session in self.cancelled):
                await asyncio.sleep(0.01)
            yield "After."
        elif text == "tool":
            await self.client.session_update(session, starts("1", "add", raw_input={"a": 1, "b": 2}))
            await self.client.session_update(session, updates("1", status="completed", raw_output=3))
            yield "It is 3."
        elif text == "approve":
            await self.client.session_update(session, starts("2", "deploy", raw_input={}))
            reply = await self.client.request_permission(
                session, schema.ToolCallUpdate(tool_call_id="2"), OPTIONS
            )
            allowed = getattr(reply.outcome, "option_id", None) == "allow_once"
            status, output = ("completed", "done") if allowed else ("failed", "denied")
            await self.client.session_update(session, updates("2", status=status, raw_output=output))
            yield "Deployed." if allowed else "Not deployed."
        elif text == "recall":
            yield "I saw: " + " | ".join(self.memories[session][:-1])
        else:
            for delta in ("You ", "said: ", text):
                yield delta


@asynccontextmanager
async def offered(worker, gate):
    from runwire.adapters.acp import offer  # not at the top, where each child process would load runwire

    offer(worker, [sys.executable, "-P", __file__, str(gate)], name="helper")
    yield


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Scripted(Path(sys.argv[1]))))
