"""Turns whatever a tool returns into JSON and files.

The tool has run by then, and is never run again. So where other values, such as metadata, are refused if they
are not JSON, here one odd value must not cost the model the rest: it becomes the nearest JSON, or a note.
Libraries such as numpy and pandas are known by their methods, and never imported.
"""

import dataclasses
import math
import numbers
from collections import UserString
from collections.abc import AsyncIterable, Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Network, IPv6Network
from types import SimpleNamespace
from typing import Any, NamedTuple

import msgspec

from runwire.agents.model_dumps import dump_model, is_model
from runwire_protocol.content.files import UNKNOWN_TYPE, content_of
from runwire_protocol.content.parts import File
from runwire_protocol.content.values import as_text, is_plain
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log

MAX_VALUES = 5_000_000
"""The most values in a result that needs converting. It ends a generator that would go on for ever."""

_SHORT_BYTES = 64
"""Fewer bytes than this inside a result are a word, a hash or an id, and too few to tell a type from."""

_ENCODABLE_INTS = range(-(2**63), 2**64)
_MISSING_VALUE_TYPES = {"NAType", "NaTType", "UnsetType"}
"""The names of the types that pandas and msgspec have for a value that is not there."""

_EXPORT_METHODS = ("to_dicts", "to_pylist", "to_dict", "tolist")
"""The methods with which polars, Arrow, numpy and many SDKs give a value as dicts and lists."""

_NO_JSON_FORM = object()


class PlainResult(NamedTuple):
    """A tool's result as JSON, which has a note in the place of each of the `files`."""

    output: Any
    files: list[File]


def plain_result(output: Any) -> PlainResult:
    """Convert what a tool returned. Raises `RunwireError` if it is too large, or none of it can be JSON."""
    if isinstance(output, PlainResult):
        return output
    if is_plain(output):
        return PlainResult(output, [])
    conversion = _Conversion()
    try:
        return PlainResult(conversion.plain(output), conversion.files)
    except RecursionError:
        raise RunwireError("too_large", "The tool's result is nested deeper than max_json_depth.") from None


async def collected(items: AsyncIterable[Any]) -> list[Any]:
    """List what an async generator yields."""
    listed = []
    async for item in items:
        listed.append(item)
        _check_count(len(listed))
    return listed


def _check_count(values: int) -> None:
    if values > MAX_VALUES:
        raise RunwireError("too_large", f"The tool's result has more than {MAX_VALUES:,} values.")


class _Conversion:
    """One walk through a result, which gathers its `files`."""

    def __init__(self) -> None:
        self.files: list[File] = []
        self._count = 0
        self._enclosing_ids: set[int] = set()
        """The ids of the values that are being converted, from the whole result down to the present one."""

    def plain(self, value: Any) -> Any:
        self._count += 1
        _check_count(self._count)
        kind = type(value)
        if kind is str or kind is bool or value is None:
            return value
        if kind is int:
            return value if value in _ENCODABLE_INTS else str(Decimal(value))  # `str` limits an int's digits
        if kind is float:
            return value if math.isfinite(value) else None
        if id(value) in self._enclosing_ids:
            return f"[The {kind.__name__} that holds this]"
        self._enclosing_ids.add(id(value))
        try:
            return self._plain_object(value)
        finally:
            self._enclosing_ids.remove(id(value))

    def _plain_object(self, value: Any) -> Any:
        if type(value) is dict:
            return self._plain_dict(value)
        if type(value) in (list, tuple):
            return [self.plain(item) for item in value]
        if isinstance(value, File):
            return self._set_aside(value)
        if isinstance(value, bytes | bytearray | memoryview):
            return self._plain_bytes(bytes(value))
        if is_model(value):
            return self.plain(dump_model(value, self.plain, self.files))
        simpler = _simpler(value)
        if simpler is not _NO_JSON_FORM:
            return self.plain(simpler)
        if isinstance(value, Iterable):
            return [self.plain(item) for item in value]
        return self._describe(value)

    def _plain_dict(self, value: dict[Any, Any]) -> dict[str, Any]:
        plain: dict[str, Any] = {}
        for key, item in value.items():
            name = key if type(key) is str else as_text(self.plain(key))
            while name in plain:  # such as 1 and "1"
                name = f"{name} ({len(plain)})"
            plain[name] = self.plain(item)
        return plain

    def _set_aside(self, file: File) -> str:
        self.files.append(file)
        return f"[File {len(self.files)}: {file.name or file.media_type}]"

    def _plain_bytes(self, data: bytes) -> Any:
        if len(data) < _SHORT_BYTES and self._is_within_result:
            text = data.decode(errors="replace")
            return msgspec.to_builtins(data) if "\ufffd" in text or "\0" in text else text
        media_type, decoded = content_of(File(UNKNOWN_TYPE, data))
        return self._set_aside(File(media_type, data)) if decoded is None else decoded

    def _describe(self, value: Any) -> str:
        """Return an object's own text, or a note. Its `repr` and an exception's text may hold secrets."""
        kind = type(value)
        if isinstance(value, BaseException):
            log.warning("tool_returned_exception", exc_info=value)
            return f"[{kind.__name__}]"
        if any("__str__" in vars(base) for base in kind.__mro__[:-1]):
            return str(value)
        if not self._is_within_result:
            raise RunwireError("invalid", f"The tool ran, but its result, a {kind.__name__}, cannot be JSON.")
        log.warning("tool_value_left_out", type=kind.__name__)
        return f"[A {kind.__name__}, which cannot be JSON]"

    @property
    def _is_within_result(self) -> bool:
        """Whether the present value is only a part of the result."""
        return len(self._enclosing_ids) > 1


def _simpler(value: Any) -> Any:
    """Return a value that says the same as `value` and is a step nearer to JSON, or `_NO_JSON_FORM`."""
    if type(value).__name__ in _MISSING_VALUE_TYPES:
        return None
    if isinstance(value, type):
        return value.__name__
    for convert in (_simpler_scalar, _fields_of, _exported):
        simpler = convert(value)
        if simpler is not _NO_JSON_FORM:
            return simpler
    return dict(value) if hasattr(type(value), "keys") else _NO_JSON_FORM


def _simpler_scalar(value: Any) -> Any:
    match value:
        case Enum():
            return value.value
        case str() | UserString() | IPv4Network() | IPv6Network():  # text, though each can be iterated
            return str(value)
        case Decimal():
            return str(value) if value.is_finite() else None
        case _ if type(value) in (datetime, date, time, timedelta):
            return msgspec.to_builtins(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return timedelta(value.days, value.seconds, value.microseconds)
        case _ if _is_numpy_time(value):  # `tolist` would give a bare count of nanoseconds
            return list(value) if value.ndim else None if str(value) == "NaT" else str(value)
        case numbers.Integral():
            return int(value)
        case numbers.Real() if not isinstance(value, numbers.Rational):
            return float(value)
        case numbers.Number():
            return str(value)
    return _NO_JSON_FORM


def _is_numpy_time(value: Any) -> bool:
    return (
        type(value).__module__ == "numpy"
        and getattr(value, "dtype", None) is not None
        and value.dtype.kind in "mM"
    )


def _fields_of(value: Any) -> Any:
    """Return the fields of a dataclass, an attrs class, a msgspec struct or a namespace, by name."""
    if isinstance(value, msgspec.Struct):
        config = value.__struct_config__
        tag = {config.tag_field: config.tag} if config.tag_field else {}
        return tag | dict(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    elif hasattr(type(value), "__attrs_attrs__"):
        names = [field.name for field in value.__attrs_attrs__ if not field.name.startswith("_")]
    else:
        return _NO_JSON_FORM
    return {name: getattr(value, name) for name in names if hasattr(value, name)}


def _exported(value: Any) -> Any:
    """Have a table, an array or another library's object give itself as dicts and lists."""
    method = next((name for name in _EXPORT_METHODS if hasattr(type(value), name)), None)
    if method == "to_dict" and hasattr(value, "columns"):
        return _rows_of(value)
    if method == "to_dict" and hasattr(value, "to_frame") and not value.index.is_unique:
        return value.to_frame()
    return getattr(value, method)() if method else _NO_JSON_FORM


def _rows_of(frame: Any) -> Any:
    """Give a pandas table as a dict for each row, unless that would lose one of two columns with one name."""
    frame = _with_index_as_columns(frame)
    return frame.to_dict(orient="records" if len(set(frame.columns)) == len(frame.columns) else "tight")


def _with_index_as_columns(frame: Any) -> Any:
    """Keep a pandas table's index, such as the keys of a `groupby`, unless it only numbers the rows."""
    if not hasattr(frame, "reset_index"):
        return frame
    only_numbers = frame.index.name is None and frame.index.dtype.kind == "i"
    is_in_columns = all(name in frame.columns for name in frame.index.names)
    return frame if only_numbers or is_in_columns else frame.reset_index(allow_duplicates=True)
