"""Passwords and sessions, as in any app. If you have your own, all that the rest needs is `user_of`."""

import asyncio
import hashlib
import hmac
import secrets
import time
from typing import Annotated

from database import db
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, Field
from starlette.requests import HTTPConnection

COOKIE = "__Host-session"
COOKIE_FLAGS = {"httponly": True, "secure": True, "samesite": "lax"}
SESSION_S = 14 * 24 * 3600
FREE_TOKENS = 1000

router = APIRouter()


def user_of(connection: HTTPConnection) -> str | None:
    """The name of whoever is signed in on a request or a WebSocket."""
    query = "SELECT user FROM sessions WHERE token_hash = ? AND expires_at > ?"
    session = db.execute(query, [hash_token(connection.cookies.get(COOKIE, "")), time.time()]).fetchone()
    return session["user"] if session else None


async def require_user(request: Request) -> str:
    if user := user_of(request):
        return user
    raise HTTPException(401, "You are not signed in.")


User = Annotated[str, Depends(require_user)]


class Credentials(BaseModel):
    name: str = Field(pattern=r"^[a-z][a-z0-9]{0,31}$")
    password: str = Field(min_length=8, max_length=256)


@router.put("/account")
async def sign_up(given: Credentials, response: Response):
    salt = secrets.token_bytes(16)
    row = given.name, salt, await hash_password(given.password, salt), FREE_TOKENS
    is_reserved = given.name == "default"  # a name is also a space, and runwire gives nobody that one
    if is_reserved or not db.execute("INSERT OR IGNORE INTO users VALUES (?, ?, ?, ?)", row).rowcount:
        raise HTTPException(409, "That name is taken.")
    start_session(given.name, response)


@router.put("/session")
async def sign_in(given: Credentials, response: Response):
    user = db.execute("SELECT * FROM users WHERE name = ?", [given.name]).fetchone()
    attempt = await hash_password(given.password, user["salt"] if user else b"")
    if not (user and hmac.compare_digest(attempt, user["password_hash"])):
        raise HTTPException(401, "The name or the password is wrong.")
    start_session(given.name, response)


@router.delete("/session")
async def sign_out(request: Request, response: Response):
    db.execute("DELETE FROM sessions WHERE token_hash = ?", [hash_token(request.cookies.get(COOKIE, ""))])
    response.delete_cookie(COOKIE, **COOKIE_FLAGS)


def start_session(user: str, response: Response):
    token = secrets.token_urlsafe(32)
    db.execute("DELETE FROM sessions WHERE expires_at <= ?", [time.time()])
    db.execute("INSERT INTO sessions VALUES (?, ?, ?)", [hash_token(token), user, time.time() + SESSION_S])
    response.set_cookie(COOKIE, token, max_age=SESSION_S, **COOKIE_FLAGS)


def hash_token(token: str) -> bytes:
    """Only this is stored, so a copy of the database signs nobody in."""
    return hashlib.sha256(token.encode()).digest()


async def hash_password(password: str, salt: bytes) -> bytes:
    return await asyncio.to_thread(hashlib.scrypt, password.encode(), salt=salt, n=2**14, r=8, p=5)
