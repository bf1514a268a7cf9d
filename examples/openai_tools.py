"""An agent that uses tools, on the `openai` package. It reads OPENAI_API_KEY and OPENAI_BASE_URL.

python examples/openai_tools.py MODEL "How many r's are in strawberry?"
"""

import asyncio
import sys

import openai

import runwire
from runwire_broker.testing import serve

MAX_CHARS = 200_000  # of history, about 50,000 tokens. Keep it well within your model's window.

worker = runwire.Worker()


@worker.tool
def count_letter(word: str, letter: str) -> int:
    """Count how often a letter occurs in a word."""
    return word.count(letter)


def assistant_on(api: openai.AsyncOpenAI, model: str):
    async def assistant(turn: runwire.Turn):
        tools = [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
            }
            for t in await turn.tools()
        ]
        while True:
            # The history already has the last round's calls and results: the agent keeps no messages.
            messages = runwire.to_openai(await turn.history(max_chars=MAX_CHARS))
            stream = await api.chat.completions.create(
                model=model, messages=messages, tools=tools, stream=True
            )
            calls, finish = {}, None
            async with stream:  # a superseded turn is cancelled, and this hangs up on the model
                async for chunk in stream:
                    for choice in chunk.choices:
                        finish = choice.finish_reason or finish
                        if choice.delta.content:
                            yield choice.delta.content
                        for piece in choice.delta.tool_calls or []:
                            first = {"name": piece.function.name, "provider_id": piece.id, "arguments": ""}
                            call = calls.setdefault(piece.index, first)
                            call["arguments"] += piece.function.arguments or ""
            if finish == "length" and not calls:
                await turn.cut_short()
            elif finish not in ("stop", "tool_calls"):  # a call that was cut could run with its defaults
                raise runwire.TurnFailed("The model did not finish its answer. Send again, or ask for less.")
            if not calls:
                return
            await turn.call_tools([runwire.ToolCall(**call) for call in calls.values()])

    return assistant


async def main(model: str, question: str):
    async with openai.AsyncOpenAI() as api:
        worker.agent(assistant_on(api, model))
        async with serve(worker) as client:
            run = await client.create_run(agents=["assistant"])
            sent = await run.send(question)
            print((await sent.result())[-1].text)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
