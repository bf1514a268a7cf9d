"""The Python reference, from the docstrings of the public names."""

import ast
import inspect
import re
import textwrap

import msgspec

import runwire
import runwire_broker

PUBLIC = {name: getattr(runwire, name) for name in runwire.__all__}
PUBLIC |= {name: getattr(runwire_broker, name) for name in runwire_broker.__all__ if name != "testing"}
PUBLIC |= {"testing.serve": runwire_broker.testing.serve}
MADE_BY_USERS = ("Worker", "Broker", "Gateway", "Refused", "TurnFailed")


def short(text):
    return re.sub(r"\b(?:[a-z_]+\.)+(?=[A-Z])|~", "", text)


def signature(function):
    found = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return str(found.replace(parameters=parameters, return_annotation=found.empty))


def members(kind):
    """A class's public methods and properties, as they are written, with those that it inherits from ours."""
    found = {
        name: inspect.getattr_static(kind, name)
        for base in ours(kind)
        for name in vars(base)
        if name[0] != "_"
    }
    return {name: m for name, m in found.items() if inspect.isfunction(m) or isinstance(m, property)}


def ours(kind):
    return [base for base in kind.__mro__ if base.__module__.startswith("runwire")]


def attributes(kind):
    """The public names that a class's constructors assign to `self`, or that it declares."""
    names = []
    for base in reversed(ours(kind)):
        names += inspect.get_annotations(base)
        if "__init__" in vars(base) and base.__init__.__code__.co_filename.endswith(".py"):
            tree = ast.parse(textwrap.dedent(inspect.getsource(base.__init__)))
            stores = [
                n for n in ast.walk(tree) if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)
            ]
            names += [
                n.attr for n in sorted(stores, key=lambda n: n.lineno) if ast.unparse(n.value) == "self"
            ]
    return [name for name in dict.fromkeys(names) if name[0] != "_" and not hasattr(BaseException, name)]


def usage(name, thing):
    if isinstance(thing, property):
        return name
    wrapped = getattr(thing, "__wrapped__", None)
    how = (
        "async with "
        if inspect.isasyncgenfunction(wrapped)
        else "await " * inspect.iscoroutinefunction(thing)
    )
    return f"{how}{name}{signature(thing)}"


def one_line(thing):
    return " ".join(thing.__doc__.split())


def entry(name):
    thing = PUBLIC[name]
    made_by_users = not inspect.isclass(thing) or name in MADE_BY_USERS
    lines = [f"### `{usage(name, thing) if made_by_users else name}`", "", inspect.cleandoc(thing.__doc__)]
    if inspect.isclass(thing) and attributes(thing):
        lines += ["", f"Attributes: {', '.join(f'`{n}`' for n in attributes(thing))}."]
    if inspect.isclass(thing) and members(thing):
        lines += [
            "",
            *(f"- `{usage(n, member)}`  \n  {one_line(member)}" for n, member in members(thing).items()),
        ]
    return "\n".join(lines)


def entries(*names):
    return lambda: "\n\n".join(entry(name) for name in names)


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
        return "\n".join(["| Type | Fields | Meaning |", "|---|---|---|", *rows])

    return render


SECTIONS = {
    "ui": entries(
        "connect",
        "connect_sync",
        "Client",
        "Run",
        "Sent",
        "from_openai",
        "View",
        "ViewStats",
        "Workspace",
        "Tab",
        "visible_text",
    ),
    "admin": entries("Admin", "Change", "SpaceSummary"),
    "agents": entries("Worker", "Turn", "Call", "Child", "folder_of", "to_openai", "to_anthropic"),
    "embedding": entries("Broker", "Gateway", "testing.serve"),
    "hooks": entries("Identity", "Action", "Send", "Refused"),
    "errors": entries("RunwireError", "TurnEnded", "TurnFailed"),
    "state": structs("state worker_commands errors importing"),
    "parts": structs("parts"),
    "events": structs("events"),
}
