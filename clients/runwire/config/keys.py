"""Reading and writing key files, which hold a CURVE key pair and the public key of the server to trust."""

import os
import re
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.utils import z85

from runwire_protocol.errors import RunwireError

HEX_KEY = re.compile(r"[0-9a-fA-F]{64}")
"""Matches a public or secret key in hex. ZeroMQ's own Z85 has characters that shells and systemd expand."""
MAX_FILE_CHARS = 65536


@dataclass(frozen=True)
class Keys:
    """The contents of a key file: a CURVE key pair, and the public key of the server that it connects to."""

    public: bytes
    secret: bytes = field(repr=False)
    server: bytes
    """The server's public key. A server's file holds its own, so that file also works for a client."""
    is_local: bool = field(default=False, compare=False)
    """Whether this is the OS user's local key, which decides the advice given when a broker refuses it."""

    @classmethod
    def new(cls, server: bytes | None = None) -> "Keys":
        """Generate a key pair for a client of the server with this public key, or else for a new server."""
        public, secret = (z85.decode(key) for key in zmq.curve_keypair())
        return cls(public, secret, server or public)

    @classmethod
    def read(cls, path: str) -> "Keys":
        """Read a key file. One that is missing or damaged raises `invalid`, with the cause."""
        values = _read_toml(path)
        public = _decode_key(path, values, "public_key")
        secret = _decode_key(path, values, "secret_key")
        if z85.decode(zmq.curve_public(z85.encode(secret))) != public:
            raise _damaged_file_error(path, "its public_key does not belong to its secret_key")
        return cls(public, secret, _decode_key(path, values, "server_key"))

    @property
    def is_server(self) -> bool:
        return self.server == self.public

    @property
    def options(self) -> dict[str, bytes]:
        """The ZeroMQ socket options with which a client connects using this key pair."""
        return {
            "curve_publickey": self.public,
            "curve_secretkey": self.secret,
            "curve_serverkey": self.server,
        }

    def write(self, path: Path) -> None:
        """Write a key file that only this user can read. It appears atomically, and never replaces a file."""
        try:
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:
                file.write(
                    f"# The key of a runwire {'server' if self.is_server else 'client'}. Keep it secret.\n"
                    f'public_key = "{self.public.hex()}"\n'
                    f'secret_key = "{self.secret.hex()}"\n'
                    f'server_key = "{self.server.hex()}"\n'
                )
                file.flush()
                os.fsync(file.fileno())
                os.link(file.name, path)
        except OSError as error:
            raise RunwireError("invalid", f"Cannot write {path}: {error.strerror}.") from None


def _read_toml(path: str) -> dict[str, object]:
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as file:
            return tomllib.loads(file.read(MAX_FILE_CHARS))
    except OSError as error:
        if HEX_KEY.search(path):
            raise RunwireError("invalid", "`key` takes the path of a key file, not a key.") from None
        raise RunwireError("invalid", f"Cannot read the key file {path}: {error.strerror}.") from None
    except UnicodeError:
        raise _damaged_file_error(path, "it is not UTF-8") from None
    except (ValueError, RecursionError):  # the parser's message could quote the secret key
        raise _damaged_file_error(path, "it is not valid TOML") from None


def _decode_key(path: str, values: dict[str, object], name: str) -> bytes:
    if name not in values:
        raise _damaged_file_error(path, f"it has no {name}" if values else "it is empty")
    value = values[name]
    if not (isinstance(value, str) and HEX_KEY.fullmatch(value)):
        raise _damaged_file_error(path, f"its {name} is not 64 hex digits")
    return bytes.fromhex(value)


def _damaged_file_error(path: str, cause: str) -> RunwireError:
    return RunwireError(
        "invalid", f"Cannot use the key file {path}: {cause}. Restore it, or make one with `runwire keygen`."
    )
