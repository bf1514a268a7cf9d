"""A file in which the models and tools of every worker note what they do, and the script of those models."""

import asyncio
import os
from pathlib import Path


def note(line):
    with open(os.environ["LEDGER"], "a") as file:
        print(line, file=file)


def noted():
    return Path(os.environ["LEDGER"]).read_text().splitlines()


def respond(prompts, results):
    """The text and the calls that follow a turn's `results`. The last prompt lists the amounts to pay.

    Each round uses the same ids again, as some providers do.
    """
    note("model")
    word, *amounts = prompts[-1].split()
    if word != "Pay":
        return " | ".join([*prompts, *results]), []
    if not results:
        return "", [("call_0", "look", {"at": "balance"})]
    if len(results) == 1:
        payments = [("pay", {"amount": int(amount)}) for amount in amounts]
        calls = [("look", {"at": "rates"}), *payments]
        return "Paying.", [(f"call_{place}", *call) for place, call in enumerate(calls)]
    return " | ".join([*prompts, *results]), []


async def look(at: str) -> str:
    """Look something up."""
    note(at)
    return f"saw {at}"


async def pay(amount: int) -> str:
    """Pay an amount. A payment of nothing never ends."""
    note(f"pay {amount}")
    if not amount:
        await asyncio.Event().wait()
    return f"paid {amount}"
