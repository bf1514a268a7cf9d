"""Letting another user read one chat, and taking that back."""

import sqlite3

from accounts import User
from database import db
from fastapi import APIRouter, HTTPException, Request

import runwire

MAX_SHARES = 1000
"""For one owner. An `Identity` names at most this many runs."""

router = APIRouter()


@router.put("/shares/{chat}/{guest}")
async def share(chat: str, guest: str, owner: User, request: Request):
    try:
        await request.app.state.runwire.space(owner).run(chat).state()
    except runwire.RunwireError as error:
        raise HTTPException(404 if error.code in ("not_found", "invalid") else 503, error.message) from None
    if len(given_by(owner)) >= MAX_SHARES:
        raise HTTPException(409, "You have too many shares. Take one back first.")
    try:
        db.execute("INSERT OR IGNORE INTO shares VALUES (?, ?, ?)", [guest, owner, chat])
    except sqlite3.IntegrityError:
        raise HTTPException(404, "Nobody has that name.") from None


@router.delete("/shares/{chat}/{guest}")
async def take_back(chat: str, guest: str, owner: User):
    db.execute("DELETE FROM shares WHERE guest = ? AND owner = ? AND chat = ?", [guest, owner, chat])


def chats_shared(owner: str, guest: str) -> list[str]:
    rows = db.execute("SELECT chat FROM shares WHERE guest = ? AND owner = ?", [guest, owner])
    return [row["chat"] for row in rows]


def given_by(owner: str) -> list[dict]:
    return [dict(row) for row in db.execute("SELECT chat, guest FROM shares WHERE owner = ?", [owner])]


def given_to(guest: str) -> list[dict]:
    query = "SELECT owner, chat FROM shares WHERE guest = ? ORDER BY rowid DESC LIMIT 100"
    return [dict(row) for row in db.execute(query, [guest])]
