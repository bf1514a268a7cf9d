"""Each user's monthly budget, billed from the change log."""

import logging
import time

from database import db

import runwire


async def bill_for_ever(client: runwire.Client):
    async for change in client.admin.changes("billing", kinds=["usage_added"]):
        charge(change)
        await change.ack()  # only now, so a crash repeats the change and cannot lose it


def charge(change: runwire.Change):
    """One row holds the id and the amount, so a repeat adds nothing to the sum."""
    if change.kind == "gap":
        logging.error("Usage of %s left the log before it was billed (%s).", change.space, change.id)
        tokens = None
    else:
        tokens = change.usage.input_tokens + change.usage.output_tokens
    row = change.id, change.space, month_of(change.at), tokens
    db.execute("INSERT OR IGNORE INTO charges VALUES (?, ?, ?, ?)", row)


def tokens_left(user: str) -> int:
    [budget] = db.execute("SELECT budget FROM users WHERE name = ?", [user]).fetchone()
    query = "SELECT coalesce(sum(tokens), 0) FROM charges WHERE user = ? AND month = ?"
    [spent] = db.execute(query, [user, month_of(time.time())]).fetchone()
    return max(0, budget - spent)


def month_of(unix_s: float) -> str:
    return time.strftime("%Y-%m", time.gmtime(unix_s))
