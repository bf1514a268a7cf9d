"""The FastAPI app, with the gateway mounted in it.

What a cookie can change here takes PUT or DELETE. A browser sends those for another site only if CORS allows
it, so they need no CSRF token. The gateway guards its own routes.
"""

from pathlib import Path

import accounts
import billing
import notices
import reports
import shares
from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

import runwire
from runwire_broker import Gateway

PAGE = Path(__file__).parent / "page"
PAGE_HEADERS = {"content-security-policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"}


def make_app(client: runwire.Client, gateway: Gateway) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.runwire = client
    app.mount("/spaces/{owner}", gateway)
    app.mount("/page", StaticFiles(directory=PAGE))
    for part in (accounts, shares, notices, reports):
        app.include_router(part.router)

    @app.get("/")
    async def page():
        return FileResponse(PAGE / "index.html", headers=PAGE_HEADERS)

    @app.get("/account")
    async def account(user: accounts.User):
        return {
            "name": user,
            "tokens_left": billing.tokens_left(user),
            "notices": notices.latest(user),
            "shared_by_me": shares.given_by(user),
            "shared_with_me": shares.given_to(user),
        }

    return app
