"""Turning the arguments of the client's methods into what the protocol's commands take.

Most bad values are passed on unchanged, so that the broker refuses them and names the field.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from runwire_protocol import wire
from runwire_protocol.content.values import to_json
from runwire_protocol.errors import RunwireError


def as_id(id: Any) -> Any:
    """Turn an integer id into its decimal string, and leave any other value as it is."""
    return str(id) if type(id) is int else id


def as_tuple(items: Any) -> Any:
    """Turn an iterable into a tuple, and leave any other value as it is."""
    return tuple(items) if isinstance(items, Iterable) else items


def as_names(agents: Iterable[str]) -> Any:
    """Turn agents' names into a tuple. A single string is one name, not a sequence of letters."""
    return (agents,) if isinstance(agents, str) else as_tuple(agents)


def as_object(values: Mapping[str, Any] | None, name: str) -> Any:
    """Turn labels or annotations into plain JSON, and None into an empty object."""
    return {} if values is None else to_json(dict(values) if isinstance(values, Mapping) else values, name)


def checked(name: str, value: Any, kind: Any) -> Any:
    """Return `value` if it has the type `kind`, and else raise `invalid` with the argument's `name`.

    This is for arguments that are used before the broker can check them, such as an id that names a topic.
    """
    try:
        return wire.checked(value, kind)
    except RunwireError as error:
        raise RunwireError("invalid", f"Bad `{name}`. {error.message}") from None
