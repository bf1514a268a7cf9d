"""Key files: a CURVE key pair and, for a client, the public key of its server."""

import os
import re
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.utils import z85

from runwire_protocol.errors import RunwireError

KEY = re.compile(r"[0-9a-fA-F]{64}")
"""Hex, because ZeroMQ's own Z85 is full of what shells and unit files would expand."""
LONGEST_FILE = 65536


@dataclass(frozen=True)
class Keys:
    public: bytes
    secret: bytes = field(repr=False)
    server: bytes
    """A server's own public key, so that its file also works as a client's."""
    is_local: bool = field(default=False, compare=False)

    @classmethod
    def new(cls, server: bytes | None = None) -> "Keys":
        public, secret = (z85.decode(key) for key in zmq.curve_keypair())
        return cls(public, secret, server or public)

    @classmethod
    def read(cls, path: str) -> "Keys":
        values = _read(path)
        public, secret = _key(path, values, "public_key"), _key(path, values, "secret_key")
        if z85.decode(zmq.curve_public(z85.encode(secret))) != public:
            raise _damaged(path, "its public_key does not belong to its secret_key")
        return cls(public, secret, _key(path, values, "server_key"))

    @property
    def is_server(self) -> bool:
        return self.server == self.public

    @property
    def options(self) -> dict[str, bytes]:
        """The options of a client's socket."""
        return {
            "curve_publickey": self.public,
            "curve_secretkey": self.secret,
            "curve_serverkey": self.server,
        }

    def write(self, path: Path) -> None:
        """Make the file, which only this user can read. It appears whole, and never in place of another."""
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


def _read(path: str) -> dict[str, object]:
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as file:
            return tomllib.loads(file.read(LONGEST_FILE))
    except OSError as error:
        if KEY.search(path):
            raise RunwireError("invalid", "`key` takes the path of a key file, not a key.") from None
        raise RunwireError("invalid", f"Cannot read the key file {path}: {error.strerror}.") from None
    except UnicodeError:
        raise _damaged(path, "it is not UTF-8") from None
    except (ValueError, RecursionError):  # whose message may quote the file
        raise _damaged(path, "it is not valid TOML") from None


def _key(path: str, values: dict[str, object], name: str) -> bytes:
    if name not in values:
        raise _damaged(path, f"it has no {name}" if values else "it is empty")
    if not (isinstance(value := values[name], str) and KEY.fullmatch(value)):
        raise _damaged(path, f"its {name} is not 64 hex digits")
    return bytes.fromhex(value)


def _damaged(path: str, cause: str) -> RunwireError:
    return RunwireError(
        "invalid", f"Cannot use the key file {path}: {cause}. Restore it, or make one with `runwire keygen`."
    )
