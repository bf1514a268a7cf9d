"""Building HTTP responses: a value as JSON, or an error as the JSON error object with its status."""

from typing import Any

import msgspec
from starlette.responses import Response

from runwire import RunwireError, TurnEnded
from runwire_protocol.content.surrogates import mend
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
"""The HTTP status for each error code."""
JSON_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_STATUS_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "1"}}
"""The headers that tell a caller what to do about some statuses."""


def dumps(data: Any) -> str:
    """Encode a value as a string of JSON."""
    return msgspec.json.encode(data).decode()


def reply(value: Any) -> Response:
    """Return a response with a value as JSON, or a 204 for None."""
    if value is None:
        return Response(status_code=204)
    return Response(msgspec.json.encode(plain(value)), headers=JSON_HEADERS, media_type="application/json")


def error_object(error: RunwireError) -> dict[str, Any]:
    """Return an error in the form in which callers get it: `{"error": {"code", "message", ...}}`."""
    fields: dict[str, Any] = {"code": error.code, "message": mend(error.message)}
    if isinstance(error, TurnEnded):
        fields |= {"state": error.state, "reason": error.reason, "error": error.error}
    return {"error": fields}


def refusal(error: RunwireError) -> Response:
    """Return the response for an error, with the status that its code has."""
    response = reply(error_object(error))
    response.status_code = STATUSES.get(error.code, 502)
    response.headers.update(_STATUS_HEADERS.get(response.status_code, {}))
    return response
