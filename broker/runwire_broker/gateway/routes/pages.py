"""The routes that serve the console and the JavaScript client as static files."""

from importlib.resources import files
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

HEADERS = {
    # Even if a message's text got into the page as HTML, it could run and fetch nothing from another origin.
    "content-security-policy": "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'",
    "cache-control": "no-cache",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


class StaticFolder(StaticFiles):
    """Serves one folder of the package `runwire_web`, with the console's security headers."""

    def __init__(self, name: str) -> None:
        super().__init__(directory=str(files("runwire_web") / name), check_dir=False)

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(HEADERS)
        return response


def routes() -> list[BaseRoute]:
    console = StaticFolder("console")

    async def index(request: Request) -> Response:
        return await console.get_response("index.html", request.scope)

    return [Route("/", index), Mount("/console", console), Mount("/client", StaticFolder("client"))]
