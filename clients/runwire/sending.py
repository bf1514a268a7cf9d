"""Building the command of a send from the arguments of `Run.send` or `Tab.send`."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from runwire.arguments import as_id, as_object, as_tuple
from runwire_protocol import commands as c
from runwire_protocol.content.parts import Data, File
from runwire_protocol.content.values import to_json
from runwire_protocol.ids import new_id
from runwire_protocol.state import ToolSpec


def new_message(
    run: str,
    text: str,
    mode: c.Mode | None = None,
    to: str | None = None,
    files: Iterable[File] = (),
    replaces: str | None = None,
    silent: bool = False,
    id: str | int | None = None,
    author: str | None = None,
    claims: Any = None,
    metadata: Any = None,
    annotations: Mapping[str, Any] | None = None,
    data: Iterable[Data] = (),
    tools: Iterable[ToolSpec] = (),
) -> c.SendMessage:
    id = new_id() if id is None else as_id(id)
    claims = to_json(claims, "claims")
    metadata = to_json(metadata, "metadata")
    message = c.SendMessage(
        run, id, text, mode, to, as_tuple(files), as_id(replaces), silent, author, claims, metadata
    )
    return replace(
        message,
        annotations=as_object(annotations, "annotations"),
        data=_with_plain(data, "data", Data, "value"),
        tools=_with_plain(tools, "tools", ToolSpec, "parameters"),
    )


def _with_plain(items: Any, name: str, kind: type[Any], field: str) -> Any:
    """Turn one field of each struct among `items` into plain JSON. The command's check refuses all else."""
    if not isinstance(items := as_tuple(items), tuple):
        return items
    return tuple(
        replace(each, **{field: to_json(getattr(each, field), name)}) if isinstance(each, kind) else each
        for each in items
    )
