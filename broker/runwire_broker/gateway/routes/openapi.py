"""The OpenAPI document, made from the table of routes."""

import re
from importlib import metadata
from typing import Any

import msgspec

from runwire_broker.gateway.http.parsing import object_fields_of
from runwire_broker.gateway.http.replies import STATUSES
from runwire_broker.gateway.http.sse import EventStream
from runwire_broker.gateway.routes.copies import MessageToAppend
from runwire_broker.gateway.routing import PATH_TYPES, RouteSpec
from runwire_protocol.ids import Id

STREAMS = (EventStream, EventStream | None)
"""The result types of the handlers that reply with server-sent events."""
BASE64 = "^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"
"""The pattern of a string in base64."""


class Error(msgspec.Struct):
    """What went wrong: a code for programs, and a message for people."""

    code: str
    message: str


class Refusal(msgspec.Struct):
    """The body of every reply that reports an error."""

    error: Error


def document(routes: list[RouteSpec], *, needs_token: bool) -> dict[str, Any]:
    """Return the OpenAPI document that describes these routes."""
    used = dict.fromkeys(kind for route in routes for kind in (route.takes, route.gives))
    kinds = [Refusal, MessageToAppend, *(kind for kind in used if kind not in STREAMS)]
    found, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(kinds, found, strict=True))
    _add_what_types_cannot_say(components)
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "runwire", "version": metadata.version("runwire")},
        "servers": [{"url": "."}],
        "paths": paths,
        "security": [{"bearer": []}] if needs_token else [],
        "components": {
            "schemas": components,
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}},
        },
    }


def _add_what_types_cannot_say(components: dict[str, Any]) -> None:
    """Add to the generated schemas the constraints and computed fields that the structs do not show."""
    text = {"type": "string"}
    null = {"type": "null"}
    components["Message"]["properties"]["text"] = text
    components["Upload"]["anyOf"] = [
        {"required": ["data"], "properties": {"data": {**text, "pattern": BASE64}, "url": null}},
        {"required": ["url"], "properties": {"data": null, "url": text}},
    ]
    components["Import"]["properties"]["messages"]["items"] = {
        "anyOf": [{"$ref": f"#/components/schemas/{name}"} for name in ("MessageToAppend", "Message")]
    }
    for name in ("NewRun", "Agents"):
        components[name]["properties"]["agents"]["uniqueItems"] = True
    for name in ("NewMessage", "TabMessage"):
        components[name]["anyOf"] = [
            {"properties": {"silent": {"const": False}}},
            {"properties": {"replaces": null}},
        ]


def _operation(route: RouteSpec, schemas: dict[Any, Any]) -> dict[str, Any]:
    """Return OpenAPI's description of one route. `schemas` has the schema of each type."""

    def content(kind: Any) -> dict[str, Any]:
        if kind in STREAMS:
            return {"content": {EventStream.media_type: {}}}
        return {"content": {"application/json": {"schema": schemas[kind]}}}

    parameters = [_parameter(name, "path", PATH_TYPES[name]) for name in re.findall(r"{(\w+)}", route.path)]
    operation = {"operationId": route.handler.__name__, "summary": route.handler.__doc__}
    fields = msgspec.structs.fields(route.takes) if route.takes else ()
    if route.method == "GET":
        parameters += [_query_parameter(route.takes, field) for field in fields]
    else:
        parameters.append(_parameter("Idempotency-Key", "header", Id))
    body = {"required": any(field.required for field in fields), **content(route.takes)}
    done = {"204": {}} if route.gives is type(None) else {"200": content(route.gives)}
    if route.gives == EventStream | None:
        done["204"] = {}
    responses = {status: {"description": "Done.", **rest} for status, rest in done.items()}
    for status in sorted(set(STATUSES.values())):
        codes = ", ".join(code for code in STATUSES if STATUSES[code] == status)
        responses[str(status)] = {"description": codes, **content(Refusal)}
    takes = {"requestBody": body} if fields and route.method != "GET" else {}
    return {**operation, "parameters": parameters, **takes, "responses": responses}


def _query_parameter(query: Any, field: msgspec.structs.FieldInfo) -> dict[str, Any]:
    """Return OpenAPI's description of one field of the struct `query`."""
    parameter = _parameter(field.name, "query", field.type) | {"required": field.required}
    if field.name in object_fields_of(query):
        parameter["content"] = {"application/json": {"schema": parameter.pop("schema")}}
    return parameter


def _parameter(name: str, where: str, kind: Any) -> dict[str, Any]:
    """Return OpenAPI's description of a parameter. `where` is `path`, `query` or `header`."""
    schema = msgspec.json.schema(kind)
    return {
        "name": name,
        "in": where,
        "required": where == "path",
        "schema": schema.get("anyOf", [schema])[0],
    }
