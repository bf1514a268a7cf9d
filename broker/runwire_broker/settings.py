"""The settings of the broker and the gateway: their declarations, their checks, and loading them.

A setting's value comes from a flag, else the environment, else the TOML file, else its default. To add one,
add a field to `Settings`: its flag, its variable and its row in the docs follow from that.
"""

import difflib
import re
import tomllib
from base64 import b64decode
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import msgspec
from msgspec import Meta

from runwire.config.addresses import DEFAULT_HTTP, DEFAULT_URL, Address, host_of, is_loopback
from runwire.config.environment import is_service_link, usual_spelling
from runwire.config.keys import HEX_KEY
from runwire_protocol.changes import ChangeKind
from runwire_protocol.errors import RunwireError
from runwire_protocol.limits import MIB, Count, Limits, Seconds

PREFIX = "RUNWIRE_"
"""What the name of each setting's environment variable starts with."""
NOT_SETTINGS = {"config", "local_key", "space", "url"}
"""Environment variables that start with `PREFIX` and are no settings, because other code reads them."""
SECRETS = {"client_keys", "jwt_secret", "key", "store", "webhook_secret", "webhook_url"}
"""The settings whose values no error message may show."""
SHORTEST_SECRET = 32
"""The fewest characters that `jwt_secret` may have."""

SHORTEST_WEBHOOK_KEY = 24
"""The fewest bytes that the Standard Webhooks specification allows in a key."""

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://(?:[a-z0-9._-]+|\[[0-9a-f:.]+\])(?::[0-9]+)?")


def _of_gateway(description: str) -> Meta:
    """Describe a setting, and mark it as one that `runwire gateway` takes too."""
    return Meta(description=description, extra={"gateway": True})


class Settings(Limits, frozen=True, kw_only=True):
    """All the settings, with the protocol's limits among them. Values that cannot work raise `ValueError`."""

    data: Annotated[str, Meta(min_length=1, description="The folder that holds the store.")] = "runwire-data"
    store: Annotated[
        str,
        Meta(description="A postgresql:// URL makes this a node of a cluster. If empty, SQLite in `data`."),
    ] = ""
    partitions: Annotated[
        int, Meta(ge=1, le=16384, description="How many partitions a cluster has. It can never be changed.")
    ] = 256
    node_lease_s: Annotated[
        Seconds, Meta(description="A node that cannot reach PostgreSQL for this long loses its partitions.")
    ] = 5
    listen: Annotated[
        str, Meta(description="Where clients and workers connect. Port 0 picks a free one.")
    ] = DEFAULT_URL
    events: Annotated[
        str,
        Meta(description="Where broadcasts go out. If empty, the next port, or a free one if that is taken."),
    ] = ""
    advertise: Annotated[
        str, Meta(description="The address that a node gives to clients, if it is not `listen`.")
    ] = ""
    key: Annotated[
        str,
        Meta(description="The server's key file. If empty, the local key, which is for loopback only."),
    ] = ""
    client_keys: Annotated[
        tuple[str, ...], Meta(description="With `key`: the public keys of the clients that may connect.")
    ] = ()
    webhook_url: Annotated[str, Meta(description="Where each entry of the change log is posted.")] = ""
    webhook_secret: Annotated[
        str, Meta(description="What signs those posts: `whsec_` and a key in base64.")
    ] = ""
    webhook_kinds: Annotated[
        tuple[ChangeKind, ...], Meta(description="The kinds of change that are posted. If empty, all.")
    ] = ()
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], Meta(description="The lowest level that is logged.")
    ] = "info"
    log_format: Annotated[
        Literal["text", "json"], Meta(description="Log lines for people, or one JSON object to a line.")
    ] = "text"
    http: Annotated[str, _of_gateway("Where the gateway listens. If empty, there is none.")] = DEFAULT_HTTP
    allowed_origins: Annotated[
        tuple[str, ...],
        _of_gateway("The sites, such as https://app.example, whose pages may call the gateway."),
    ] = ()
    allowed_headers: Annotated[
        tuple[str, ...],
        _of_gateway("Extra request headers that pages of `allowed_origins` may send."),
    ] = ()
    jwt_secret: Annotated[str, _of_gateway("The secret that signs tokens: 32 characters or more.")] = ""
    jwks_url: Annotated[
        str,
        _of_gateway("The URL of an identity provider's public keys. It replaces `jwt_secret`."),
    ] = ""
    jwt_audience: Annotated[str, _of_gateway("The `aud` that tokens must have. `jwks_url` needs it.")] = ""
    jwt_issuer: Annotated[str, _of_gateway("The `iss` that tokens must have. `jwks_url` needs it.")] = ""
    jwt_space_claim: Annotated[
        str,
        _of_gateway("The claim that names a token's space. If empty, `sub`, or `space` under `jwt_secret`."),
    ] = ""
    hooks: Annotated[
        str, _of_gateway("A Python module with any of the hooks `identify`, `authorize` and `before_send`.")
    ] = ""
    no_auth: Annotated[bool, _of_gateway("For development, on loopback only: ask for no token.")] = False
    requests_per_s: Annotated[
        Count, _of_gateway("The most requests a second of one space to one gateway.")
    ] = 500
    max_connections: Annotated[
        Count,
        _of_gateway("The most open requests and WebSockets of one space at one gateway."),
    ] = 1000
    max_body_bytes_in_flight: Annotated[
        Count,
        _of_gateway("The most memory that one gateway uses for request bodies. One space gets a part."),
    ] = 512 * MIB
    max_watched_bytes: Annotated[
        Count,
        _of_gateway("The most bytes in the snapshots of what one space follows at one gateway."),
    ] = 256 * MIB
    max_watches: Annotated[Count, _of_gateway("The most topics that one space follows at one gateway.")] = (
        10_000
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if "\x00" in self.data:
            raise ValueError("data holds a NUL character, which no path can")
        if self.store and not self.store.startswith(("postgresql://", "postgres://")):
            raise ValueError("store should start with postgresql://, or be empty for SQLite")
        self._check_keys()
        self._check_webhook()
        self._check_addresses()
        self._check_gateway()
        self._check_tokens()

    def _check_keys(self) -> None:
        for place, key in enumerate(self.client_keys, 1):
            if not HEX_KEY.fullmatch(key):  # the message leaves the entry out: it may be a misplaced secret
                raise ValueError(f"entry {place} of client_keys is not a public key, which is 64 hex digits")

    def _check_webhook(self) -> None:
        if not self.webhook_url:
            if self.webhook_secret or self.webhook_kinds:
                raise ValueError("webhook_secret or webhook_kinds is set, but webhook_url is not")
            return
        if not self.log_days:
            raise ValueError("webhook_url needs the change log, which log_days = 0 turns off")
        if len(self.webhook_key) < SHORTEST_WEBHOOK_KEY:
            raise ValueError(
                f"webhook_url needs a webhook_secret of at least {SHORTEST_WEBHOOK_KEY} bytes in base64: "
                'make one with `echo "whsec_$(openssl rand -base64 32)"`'
            )

    def _check_addresses(self) -> None:
        """Check that the ZeroMQ addresses parse, and that `key` is set if a socket is off loopback.

        The address that a node gives to clients must not be a wildcard, and `advertise` needs a port.
        """
        for name, url in (("listen", self.listen), ("events", self.events or self.listen)):
            if not _parse_address(name, url).is_loopback and not self.key:
                raise ValueError(f"{name} is {url}, but off loopback the broker needs key and client_keys")
        if self.advertise:
            advertised = _parse_address("advertise", self.advertise)
            if advertised.is_wildcard or not advertised.port:
                raise ValueError(f"advertise is {self.advertise}, but no client can connect to that")
        elif self.store and _parse_address("listen", self.listen).is_wildcard:
            raise ValueError(f"listen is {self.listen}, so a node needs advertise: where clients reach it")

    def _check_gateway(self) -> None:
        """Check the gateway's address, and the origins and headers that it allows."""
        try:
            exposed = self.is_exposed
        except RunwireError:
            raise ValueError(f"http is {self.http!r}, but it should look like {DEFAULT_HTTP}") from None
        if exposed and not (self.has_issuer or self.hooks):
            raise ValueError(
                f"http is {self.http}, but off loopback the gateway needs jwt_secret, jwks_url or hooks"
            )
        if self.hooks and (
            self.hooks.endswith(".py") or not all(map(str.isidentifier, self.hooks.split(".")))
        ):
            raise ValueError(f"hooks is {self.hooks!r}, but it should name a module, such as myapp.hooks")
        for origin in self.allowed_origins:
            if not _ORIGIN.fullmatch(origin):
                raise ValueError(f"allowed_origins has {origin!r}, but one looks like https://app.example")
        for header in self.allowed_headers:
            if not re.fullmatch(r"[\w.-]+|\*", header, re.ASCII):
                raise ValueError(f"allowed_headers has {header!r}, but one looks like x-request-id")

    def _check_tokens(self) -> None:
        """Check that at most one way of verifying tokens is set, and that it is set safely."""
        ways = [name for name in ("jwt_secret", "jwks_url", "no_auth") if getattr(self, name)]
        if len(ways) > 1:
            raise ValueError(f"{ways[0]} and {ways[1]} are both set: keep one")
        if self.jwt_secret and len(self.jwt_secret.strip()) < SHORTEST_SECRET:
            raise ValueError("jwt_secret is short enough to guess: make one with `openssl rand -hex 32`")
        if not self.jwks_url:
            return
        schemes = ("https://", "http://") if is_loopback(host_of(self.jwks_url)) else "https://"
        if not self.jwks_url.startswith(schemes):
            raise ValueError(f"jwks_url is {self.jwks_url!r}, but it should start with https://")
        if not (self.jwt_audience and self.jwt_issuer):
            raise ValueError("jwks_url needs jwt_audience and jwt_issuer, to refuse tokens made for others")

    @property
    def webhook_key(self) -> bytes:
        """The key in `webhook_secret`, or no bytes if that is not base64."""
        try:
            return b64decode(self.webhook_secret.strip().removeprefix("whsec_"), validate=True)
        except ValueError:
            return b""

    @property
    def folder(self) -> Path:
        """The data folder, with `~` expanded."""
        return Path(self.data).expanduser()

    @property
    def is_exposed(self) -> bool:
        """Whether the gateway listens off loopback."""
        return bool(self.http) and not Address.parse_http(self.http).is_loopback

    @property
    def has_issuer(self) -> bool:
        """Whether your backend or an identity provider signs tokens. If not, the broker's key pair does."""
        return bool(self.jwt_secret or self.jwks_url)

    @property
    def limits(self) -> Limits:
        """The protocol's limits alone, which the broker tells its clients."""
        return Limits(**{name: getattr(self, name) for name in Limits.__struct_fields__})


def _parse_address(name: str, url: str) -> Address:
    """Parse the address in the setting called `name`, or raise `ValueError`."""
    try:
        return Address.parse(url)
    except RunwireError:
        raise ValueError(f"{name} is {url!r}, but an address looks like {DEFAULT_URL}") from None


_TYPES = {field.name: field.type for field in msgspec.structs.fields(Settings)}
_METAS: dict[str, Meta] = {name: kind.__metadata__[-1] for name, kind in _TYPES.items()}
"""Each setting's description and marks, by its name."""
GATEWAY = [name for name, meta in _METAS.items() if (meta.extra or {}).get("gateway")]
"""The names of the settings that are marked as the gateway's."""


class SettingDescription(NamedTuple):
    """One setting as `--help` and the docs show it."""

    name: str
    default: Any
    text: str


def describe() -> list[SettingDescription]:
    """List every setting, with the protocol's limits last."""
    fields = sorted(
        msgspec.structs.fields(Settings), key=lambda field: field.name in Limits.__struct_fields__
    )
    return [
        SettingDescription(field.name, field.default, _METAS[field.name].description or "")
        for field in fields
    ]


def load(flags: Mapping[str, Any], environment: Mapping[str, str], file: Path | None = None) -> Settings:
    """Build the settings from flags, environment variables and a file, in that order of precedence."""
    variables = {
        key.removeprefix(PREFIX).lower(): value
        for key, value in environment.items()
        if key.startswith(PREFIX) and value and not is_service_link(key, value)
    }
    variables = {name: value for name, value in variables.items() if name not in NOT_SETTINGS}
    values = _convert(_read_toml(file), f"in {file}") if file else {}
    values |= _convert(variables, f"in the environment ({PREFIX}*)")
    values |= _convert(flags, "that was passed")
    try:
        return Settings(**values)
    except ValueError as error:
        raise RunwireError("invalid", f"The settings do not work: {error}.") from None


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise RunwireError("invalid", f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise RunwireError("invalid", f"{file} is not UTF-8. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise RunwireError("invalid", f"{file} is not valid TOML: {error}.") from None


def _convert(values: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Convert one source's values to their settings' types. `where` names that source in error messages."""
    checked = {}
    for name, value in values.items():
        if isinstance(value, dict):
            raise RunwireError("invalid", f"Settings have no sections. Remove [{name}] {where}.")
        if name not in _TYPES:
            (nearest,) = difflib.get_close_matches(name.lower(), _TYPES, n=1, cutoff=0)
            raise RunwireError("invalid", f"Unknown setting {name!r} {where}. Did you mean {nearest!r}?")
        if isinstance(value, str) and isinstance(getattr(Settings(), name), tuple):
            value = value.replace(",", " ").split()
        spelled = usual_spelling(value) if isinstance(value, str) and _is_choice(name) else value
        try:
            checked[name] = msgspec.convert(spelled, _TYPES[name], strict=not isinstance(value, str))
        except (msgspec.ValidationError, UnicodeError):
            shown = "that" if name in SECRETS else repr(value)
            raise RunwireError(
                "invalid",
                f"The setting {name} {where} cannot be {shown}. It must be {_accepted_values(name)}.",
            ) from None
    if origins := checked.get("allowed_origins"):  # accept them as copied from an address bar
        checked["allowed_origins"] = tuple(origin.lower().removesuffix("/") for origin in origins)
    return checked


def _is_choice(name: str) -> bool:
    """Return whether a setting takes one of a few words, such as true or false."""
    kind = get_args(_TYPES[name])[0]
    return kind is bool or get_origin(kind) is Literal


def _accepted_values(name: str) -> str:
    """Say in words which values a setting takes, for an error message."""
    schema = msgspec.json.schema(_TYPES[name])
    if "enum" in schema:
        return f"one of {', '.join(schema['enum'])}"
    if schema["type"] == "boolean":
        return "true or false"
    if schema["type"] == "array":
        choices = schema["items"].get("enum")
        return f"a list of some of {', '.join(choices)}" if choices else "a list of strings"
    if schema["type"] == "integer":
        return f"a whole number from {schema['minimum']} to {schema['maximum']}, in digits alone"
    if schema["type"] == "number":
        least = f"from {schema['minimum']}" if "minimum" in schema else f"above {schema['exclusiveMinimum']}"
        return f"a number {least} and up to {schema['maximum']:.0f}, with no unit"
    return "a string that is not empty" if schema.get("minLength") else "a string"
