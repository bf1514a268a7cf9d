"""The `$defs` of a tool's schema, which its parameters share."""

from collections.abc import Callable
from typing import Any

Schema = dict[str, Any]


class Definitions:
    """Collects the schemas of named types, and keeps apart different types that have one name."""

    def __init__(self) -> None:
        self.by_name: dict[str, Schema] = {}

    def add(self, make_schema: Callable[[str], Schema]) -> Schema:
        """Make a schema, take its `$defs` out of it, and return the rest.

        `make_schema` takes the template of a `$ref`, in which `{}` stands for a name. If one of the names is
        taken by another type, the schema is made again with a number after each.
        """
        number = 1
        while True:
            suffix = f"_{number}" if number > 1 else ""
            schema = make_schema("#/$defs/{}" + suffix)
            added = {name + suffix: each for name, each in schema.pop("$defs", {}).items()}
            if all(self.by_name.get(name, each) == each for name, each in added.items()):
                self.by_name |= added
                return schema
            number += 1
