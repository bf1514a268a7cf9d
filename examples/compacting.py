"""A chat that can go on for ever on a model with a short window. It reads OPENAI_API_KEY and OPENAI_BASE_URL.

python examples/compacting.py MODEL

Type a message on each line.
"""

import asyncio
import sys

import openai

import runwire
from runwire_broker.testing import serve

# These suit a window of 512 tokens. Scale them with your model's.
MAX_CHARS = 1000  # the most history that the model is ever given
COMPACT_AT_CHARS = 600  # far enough below that for one more exchange to fit
MAX_TOKENS = 48  # for an answer or a summary

SUMMARISE = {"role": "user", "content": "Summarise our conversation so far in two sentences."}


def assistant_on(api: openai.AsyncOpenAI, model: str):
    async def assistant(turn: runwire.Turn):
        history = await turn.history(max_chars=MAX_CHARS)
        earlier = history[:-1]  # it starts with the last summary, so the next one covers that too
        if sum(len(message.text) for message in earlier) > COMPACT_AT_CHARS:
            messages = [*runwire.to_openai(earlier), SUMMARISE]
            reply = await api.chat.completions.create(model=model, messages=messages, max_tokens=MAX_TOKENS)
            if summary := reply.choices[0].message.content:
                await turn.compact(summary, through=earlier[-1].id)
                history = await turn.history(max_chars=MAX_CHARS)

        stream = await api.chat.completions.create(
            model=model, messages=runwire.to_openai(history), max_tokens=MAX_TOKENS, stream=True
        )
        async with stream:  # a superseded turn is cancelled, and this hangs up on the model
            async for chunk in stream:
                for choice in chunk.choices:
                    if choice.delta.content:
                        yield choice.delta.content
                    if choice.finish_reason == "length":
                        await turn.cut_short()

    return assistant


async def main(model: str):
    worker = runwire.Worker()
    async with openai.AsyncOpenAI() as api:
        worker.agent(assistant_on(api, model))
        async with serve(worker) as client:
            run = await client.create_run(agents=["assistant"])
            while line := await asyncio.to_thread(sys.stdin.readline):
                if line.strip():
                    sent = await run.send(line.strip())
                    print(*(message.text for message in await sent.result()), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
