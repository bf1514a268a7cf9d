"""The broker's settings. Each comes from a flag, else the environment, else the file, else its default."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from runwire.addresses import DEFAULT_URL, Address
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import Limits

PREFIX = "RUNWIRE_"
NOT_SETTINGS = {"config", "space", "url"}
"""Variables with our prefix that the command line reads for itself."""


class Settings(Limits, frozen=True, kw_only=True):
    data: Annotated[str, Meta(min_length=1, description="The folder that holds the store.")] = "runwire-data"
    listen: Annotated[
        str, Meta(description="Where clients and workers connect. Port 0 picks a free one.")
    ] = DEFAULT_URL
    events: Annotated[
        str,
        Meta(description="Where broadcasts go out. If empty, the next port, or a free one if that is taken."),
    ] = ""
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], Meta(description="The least that `runwire serve` logs.")
    ] = "info"

    def __post_init__(self) -> None:
        super().__post_init__()
        if "\x00" in self.data:
            raise ValueError("data holds a NUL character, which no path can")
        for name, url in (("listen", self.listen), ("events", self.events or self.listen)):
            try:
                address = Address.parse(url)
            except RunwireError:
                raise ValueError(f"{name} is {url!r}, but an address looks like {DEFAULT_URL}") from None
            if not address.is_loopback:
                raise ValueError(f"{name} is {url}, but without encryption runwire listens only on 127.0.0.1")

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.__struct_fields__})


_TYPES = {field.name: field.type for field in msgspec.structs.fields(Settings)}


def describe() -> list[tuple[str, Any, str]]:
    """Each setting's name, default and description, with the broker's own before the limits."""
    fields = sorted(
        msgspec.structs.fields(Settings), key=lambda field: field.name in Limits.__struct_fields__
    )
    return [(field.name, field.default, field.type.__metadata__[-1].description) for field in fields]


def load(flags: Mapping[str, Any], environment: Mapping[str, str], file: Path | None = None) -> Settings:
    variables = {
        name: value
        for key, value in environment.items()
        if key.startswith(PREFIX) and value and (name := key.removeprefix(PREFIX).lower()) not in NOT_SETTINGS
    }
    values = _check(_read(file), f"in {file}") if file else {}
    values |= _check(variables, f"in the environment ({PREFIX}*)") | _check(flags, "that was passed")
    try:
        return Settings(**values)
    except ValueError as error:
        raise RunwireError("invalid", f"The settings do not work: {error}.") from None


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise RunwireError("invalid", f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise RunwireError("invalid", f"{file} is not UTF-8. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise RunwireError("invalid", f"{file} is not valid TOML: {error}.") from None


def _check(values: Mapping[str, Any], where: str) -> dict[str, Any]:
    checked = {}
    for name, value in values.items():
        if isinstance(value, dict):
            raise RunwireError("invalid", f"Settings have no sections. Remove [{name}] {where}.")
        if name not in _TYPES:
            (nearest,) = difflib.get_close_matches(name.lower(), _TYPES, n=1, cutoff=0)
            raise RunwireError("invalid", f"Unknown setting {name!r} {where}. Did you mean {nearest!r}?")
        try:
            checked[name] = msgspec.convert(value, _TYPES[name], strict=not isinstance(value, str))
        except (msgspec.ValidationError, UnicodeError):
            raise RunwireError(
                "invalid", f"The setting {name} {where} cannot be {value!r}. It must be {_accepted(name)}."
            ) from None
    return checked


def _accepted(name: str) -> str:
    schema = msgspec.json.schema(_TYPES[name])
    if "enum" in schema:
        return f"one of {', '.join(schema['enum'])}"
    if schema["type"] == "integer":
        return f"a whole number from {schema['minimum']} to {schema['maximum']}, in digits alone"
    if schema["type"] == "number":
        return f"a number above {schema['exclusiveMinimum']} and up to {schema['maximum']:.0f}, with no unit"
    return "a string that is not empty" if schema.get("minLength") else "a string"
