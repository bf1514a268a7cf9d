"""Runs a temporary PostgreSQL server on loopback, for trying and testing a cluster."""

import hashlib
import hmac
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from runwire_cli.harness.ports import reserve_port
from runwire_protocol.errors import RunwireError


def find(program: str) -> str | None:
    """Return the path of one of PostgreSQL's programs, or None if it is not installed.

    Debian keeps them off the PATH, in a folder for each version. The newest of those is tried first.
    """
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda each: -float(each.parent.name))
    return shutil.which(program, path=os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")]))


def require_server() -> None:
    """Raise an error that says how to install PostgreSQL's server, if it is missing."""
    if not find("initdb"):
        raise RunwireError("invalid", "This needs PostgreSQL's server. On Debian, `make tools` installs it.")


class LocalPostgres:
    """A PostgreSQL server that runs in a temporary folder for the length of a `with` block.

    Keywords are the server's settings. Every method blocks. `start` after `kill` brings the server back at
    the same `url`.
    """

    def __init__(self, **settings: object) -> None:
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **settings}
        self._server: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        require_server()
        self.folder = Path(tempfile.mkdtemp(prefix="runwire-postgres-"))
        self._reserved = reserve_port()
        self.port: int = self._reserved.getsockname()[1]
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._server and self._server.poll() == -signal.SIGKILL:
            with suppress(RunwireError):
                self.start()  # only a server frees the shared memory that a killed one has left
        self.stop(signal.SIGQUIT)
        self._reserved.close()
        shutil.rmtree(self.folder)

    @property
    def pid(self) -> int:
        assert self._server
        return self._server.pid

    def start(self) -> None:
        """Start the server, and wait until it accepts connections."""
        settings = [f"--{name}={value}" for name, value in {**self._settings, "port": self.port}.items()]
        self._server = self._spawn("postgres", "-D", "data", *settings)
        while self._spawn("pg_isready", "-q", "-h127.0.0.1", f"-p{self.port}", "-Urunwire").wait():
            self._check(self._server.poll() is None)
            time.sleep(0.02)

    def kill(self) -> None:
        """SIGKILL the server and all its processes, so that the next start is a crash recovery."""
        os.kill(self.pid, signal.SIGSTOP)
        os.waitpid(self.pid, os.WUNTRACED)  # it may fork until it has really stopped
        children = [int(pid) for pid in _output(["pgrep", "-P", str(self.pid)]).split()]
        for child in children:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
        states = ["ps", "-o", "stat=", "-p", ",".join(map(str, children))]
        # A new server refuses to start while one of the old children still has the shared memory.
        while children and any(not state.startswith(b"Z") for state in _output(states).split()):
            time.sleep(0.01)
        self.stop(signal.SIGKILL)

    def _create(self) -> None:
        """Make the data folder with `initdb`, and a user with a random password."""
        password = secrets.token_hex(16)
        self.url = f"postgresql://runwire:{password}@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(_scram_secret(password))
        if user := _account():
            shutil.chown(self.folder, user["user"])
        options = ["--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C", "--no-sync"]
        self._check(self._spawn("initdb", "--username=runwire", *options, "data").wait() == 0)

    def _spawn(self, program: str, *arguments: str) -> "subprocess.Popen[bytes]":
        """Start one of PostgreSQL's programs in the temporary folder, with its output in the log."""
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                [find(program) or program, *arguments],
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,  # so that Ctrl-C does not stop the server before its nodes
                **_account(),
            )

    def _check(self, succeeded: bool) -> None:
        """Raise an error that quotes the end of the log file, unless `succeeded`."""
        if not succeeded:
            log_tail = (self.folder / "log").read_text(errors="replace")[-1000:]
            raise RunwireError("store_unavailable", f"PostgreSQL did not start. It said: {log_tail}")

    def stop(self, number: signal.Signals) -> None:
        """Send the server a signal, and wait until it has exited."""
        if self._server:
            self._server.send_signal(number)
            self._server.send_signal(signal.SIGCONT)  # a paused server would not act on the signal
            self._server.wait()


def _scram_secret(password: str) -> str:
    """The form in which PostgreSQL stores a password (RFC 5803), hashed once in place of 4,096 times.

    A random password needs no stretching, and a client would repeat that for each connection.
    """
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    stored_key = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server_key = hmac.digest(salted, b"Server Key", "sha256")
    encoded = (b64encode(part).decode() for part in (salt, stored_key, server_key))
    return "SCRAM-SHA-256$1:{}${}:{}".format(*encoded)


def _output(command: list[str]) -> bytes:
    return subprocess.run(command, capture_output=True, check=False).stdout


def _account() -> dict[str, Any]:
    """The `Popen` arguments that run a program as `nobody` if we are root. PostgreSQL refuses to be root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
