"""Replies: JSON, and the error object with its status."""

from typing import Any

import msgspec
from starlette.responses import Response

from runwire import RunwireError, TurnEnded
from runwire_protocol.plain_json import plain

STATUSES = {
    "invalid": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "already_answered": 409,
    "id_conflict": 409,
    "run_busy": 409,
    "turn_ended": 409,
    "too_large": 413,
    "limit_reached": 429,
    "internal": 500,
    "unsupported_version": 502,
    "overloaded": 503,
    "store_unavailable": 503,
    "unreachable": 503,
}
JSON_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_ADVICE = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "1"}}


def dumps(data: Any) -> str:
    return msgspec.json.encode(data).decode()


def reply(value: Any) -> Response:
    if value is None:
        return Response(status_code=204)
    return Response(msgspec.json.encode(plain(value)), headers=JSON_HEADERS, media_type="application/json")


def error_object(error: RunwireError) -> dict[str, Any]:
    fields: dict[str, Any] = {"code": error.code, "message": error.message.encode(errors="replace").decode()}
    if isinstance(error, TurnEnded):
        fields |= {"state": error.state, "reason": error.reason, "error": error.error}
    return {"error": fields}


def refusal(error: RunwireError) -> Response:
    response = reply(error_object(error))
    response.status_code = STATUSES.get(error.code, 502)
    response.headers.update(_ADVICE.get(response.status_code, {}))
    return response
