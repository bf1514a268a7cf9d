"""The parts of the docs that come from the code. Run this module to rewrite them."""

import inspect
import json
import re
from pathlib import Path
from typing import get_args

import msgspec

import runwire
from runwire_broker.gateway.app import ROUTES
from runwire_broker.gateway.http.replies import STATUSES
from runwire_broker.settings import describe
from runwire_protocol import (
    admin_commands,
    callers,
    changes,
    commands,
    conversation_commands,
    errors,
    operations,
    wire,
    worker_commands,
)
from runwire_protocol.nodes import partitions, status
from tests.docs import reference

ROOT = Path(__file__).parents[2]
PAGES = sorted((ROOT / "docs").rglob("*.md"))


def fields(struct):
    return ", ".join(
        f"`{field.name}{'' if field.required else '?'}`" for field in msgspec.structs.fields(struct)
    )


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def tagged(title, union):
    return table([title, "Fields"], [[f"`{s.__struct_config__.tag}`", fields(s)] for s in get_args(union)])


def requests():
    def row(request):
        reply = reference.short(inspect.formatannotation(wire.reply_type(request))).replace(
            "NoneType", "None"
        )
        kind = "command" if issubclass(request, commands.Command) else ""
        return [f"`{request.__struct_config__.tag}`", kind, fields(request), f"`{reply}`".replace("|", "or")]

    return table(["Request", "", "Fields", "Reply"], map(row, wire.REQUESTS))


def routes():
    def row(route):
        reply = reference.short(inspect.formatannotation(route.gives)).replace("NoneType", "")
        is_struct = hasattr(route.gives, "__struct_fields__")
        if is_struct and route.gives.__module__.startswith("runwire_broker."):  # so not in the reference
            reply = fields(route.gives).strip("`")
        takes = fields(route.takes) if route.takes else ""
        return [
            f"`{route.method} {route.path}`",
            route.handler.__doc__,
            takes,
            reply and f"`{reply}`".replace("|", "or"),
        ]

    return table(["Route", "", "Body, or a GET's query", "Reply"], map(row, ROUTES))


def statuses():
    def row(status):
        return [str(status), ", ".join(f"`{code}`" for code in STATUSES if STATUSES[code] == status)]

    return table(["Status", "Codes"], map(row, sorted(set(STATUSES.values()))))


def values():
    structs = [
        value
        for module in (
            errors,
            callers,
            changes,
            admin_commands,
            commands,
            conversation_commands,
            worker_commands,
            operations,
            partitions,
            status,
        )
        for name, value in vars(module).items()
        if inspect.isclass(value) and value.__module__ == module.__name__ and name not in runwire.__all__
        if issubclass(value, msgspec.Struct) and not value.__struct_config__.tag
    ]
    note = {True: " (an array)", False: ""}
    return table(
        ["Type", "Fields"],
        [[f"`{s.__name__}`{note[s.__struct_config__.array_like]}", fields(s)] for s in structs],
    )


def settings():
    rows = [[f"`{name}`", f"`{json.dumps(default)}`", text] for name, default, text in describe()]
    return table(["Setting", "Default", "Meaning"], rows)


def words(literal):
    return ", ".join(f"`{word}`" for word in get_args(literal)) + "."


SECTIONS = {
    "requests": requests,
    "routes": routes,
    "settings": settings,
    "statuses": statuses,
    "values": values,
    "operations": lambda: tagged("Operation", operations.Operation),
    "pushes": lambda: tagged("Push", worker_commands.Push),
    "codes": lambda: words(errors.Code),
    "reasons": lambda: words(errors.Reason),
    **reference.SECTIONS,
}


def regenerated(page):
    def fill(found):
        return f"{found[1]}{SECTIONS[found[2]]()}\n<!-- end -->" if found[2] in SECTIONS else found[0]

    return re.sub(r"(<!-- generated: (\w+) -->\n).*?<!-- end -->", fill, page.read_text(), flags=re.DOTALL)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page))
