"""The Python reference, from the docstrings of the public names."""

import inspect
import re

import msgspec

import runwire
import runwire_broker

PUBLIC = {name: getattr(runwire, name) for name in runwire.__all__}
PUBLIC |= {"Broker": runwire_broker.Broker, "testing.serve": runwire_broker.testing.serve}


def short(text):
    return re.sub(r"\b(?:[a-z_]+\.)+(?=[A-Z])|~", "", text)


def signature(function):
    found = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return str(found.replace(parameters=parameters, return_annotation=found.empty))


def members(kind):
    """A class's public methods and properties, as they are written, with those that it inherits from ours."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("runwire")]
    found = {
        name: inspect.getattr_static(kind, name) for base in ours for name in vars(base) if name[0] != "_"
    }
    return {name: m for name, m in found.items() if inspect.isfunction(m) or isinstance(m, property)}


def usage(name, thing):
    if isinstance(thing, property):
        return name
    return f"{'await ' if inspect.iscoroutinefunction(thing) else ''}{name}{signature(thing)}"


def one_line(thing):
    return " ".join(thing.__doc__.split())


def entry(name):
    thing = PUBLIC[name]
    made_by_users = not inspect.isclass(thing) or name in ("Worker", "Broker", "TurnFailed")
    lines = [f"### `{usage(name, thing) if made_by_users else name}`", "", inspect.cleandoc(thing.__doc__)]
    if inspect.isclass(thing) and members(thing):
        lines += [
            "",
            *(f"- `{usage(n, member)}`  \n  {one_line(member)}" for n, member in members(thing).items()),
        ]
    return "\n".join(lines)


def entries(*names):
    return lambda: "\n\n".join(entry(name) for name in names if name in PUBLIC)


def structs(module):
    def row(name, struct):
        names = [
            *struct.__struct_fields__,
            *(n for n, m in members(struct).items() if isinstance(m, property)),
        ]
        shown = ", ".join(f"`{n}`" for n in names if n != "type")
        return f"| `{name}` | {shown} | {one_line(struct)} |"

    def render():
        found = {n: s for n, s in PUBLIC.items() if inspect.isclass(s) and issubclass(s, msgspec.Struct)}
        rows = [
            row(name, s) for name, s in found.items() if s.__module__.rpartition(".")[2] in module.split()
        ]
        return "\n".join(["| Type | Fields | |", "|---|---|---|", *rows])

    return render


SECTIONS = {
    "ui": entries(
        "connect",
        "connect_sync",
        "Client",
        "Run",
        "Sent",
        "View",
        "ViewStats",
        "Workspace",
        "Tab",
        "visible_text",
    ),
    "agents": entries("Worker", "Turn", "Call", "Child", "to_openai", "to_anthropic"),
    "embedding": entries("Broker", "testing.serve"),
    "errors": entries("RunwireError", "TurnEnded", "TurnFailed"),
    "state": structs("state work"),
    "parts": structs("parts"),
    "events": structs("events"),
}
