"""Programs are written against these names. After adding one, run this module to pin it too."""

import inspect
import re
from pathlib import Path
from typing import get_args

import msgspec
import pytest

import runwire_broker
from tests.docs.reference import MADE_BY_USERS, PUBLIC, attributes, members, usage

PINNED = Path(__file__).with_name("public_names.txt")
REFERENCE = Path(__file__).parents[1] / "docs" / "reference.md"


def describe(name, thing):
    if get_args(thing):
        yield from (f"{name} includes {kind.__name__}" for kind in get_args(thing))
    elif not inspect.isclass(thing):
        yield usage(name, thing)
    else:
        is_struct = issubclass(thing, msgspec.Struct)
        yield usage(name, thing) if is_struct or name in MADE_BY_USERS else name
        if is_struct and thing.__struct_config__.tag:
            yield f"{name} is tagged {thing.__struct_config__.tag}"
        yield from (f"{name}.{attribute}" for attribute in ([] if is_struct else attributes(thing)))
        yield from (usage(f"{name}.{member}", value) for member, value in members(thing).items())


def surface():
    return [line for name in sorted(PUBLIC) for line in describe(name, PUBLIC[name])]


def test_the_public_names_and_signatures_are_the_pinned_ones():
    pinned, found = set(PINNED.read_text().splitlines()), set(surface())
    assert not pinned - found, "These were removed or changed, which breaks programs"
    assert not found - pinned, "These are new. Pin them with `python -m tests.test_public_names`"
    assert runwire_broker.testing.__all__ == ["serve"]


def test_every_public_name_has_a_docstring_and_is_in_the_reference():
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", REFERENCE.read_text()))))
    for name, thing in PUBLIC.items():
        inner = members(thing) if inspect.isclass(thing) else {}
        assert all(documented.__doc__ for documented in (thing, *inner.values())), name
        assert {*name.split("."), *inner, *(attributes(thing) if inspect.isclass(thing) else ())} <= words


@pytest.mark.parametrize("name", ["Client", "Run", "Workspace", "Tab", "View", "Turn", "Call", "Worker"])
def test_optional_arguments_are_keyword_only(name):
    """But for the id of a thing that is made, and the address of a broker."""
    for function in filter(inspect.isfunction, members(PUBLIC[name]).values()):
        parameters = inspect.signature(function).parameters.values()
        loose = {p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD and p.default is not p.empty}
        assert loose <= {"id", "url"}, function


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in surface()))
