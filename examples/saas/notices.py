"""The webhook that tells a user when an approval waits."""

import base64
import os
import secrets

from database import db
from fastapi import APIRouter, HTTPException, Request
from standardwebhooks import Webhook, WebhookVerificationError

# While the broker is in this process, a new secret at each start will do.
SECRET = os.environ.get("WEBHOOK_SECRET") or f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
TEXTS = {
    "question_opened": "The assistant asked for your approval.",
    "gap": "Some notices were lost. Look for chats that wait for you.",
}

router = APIRouter()


@router.post("/webhook")
async def receive(request: Request):
    try:
        change = Webhook(SECRET).verify(await request.body(), dict(request.headers))
    except WebhookVerificationError:
        raise HTTPException(401, "The signature is wrong or too old.") from None
    if text := TEXTS.get(change["kind"]):
        row = change["id"], change["space"], change["run_id"], text
        db.execute("INSERT OR IGNORE INTO notices VALUES (?, ?, ?, ?)", row)  # a repeat has the same id


def latest(user: str) -> list[dict]:
    query = "SELECT chat, text FROM notices WHERE user = ? ORDER BY rowid DESC LIMIT 5"
    return [dict(row) for row in db.execute(query, [user])]
