"""A PostgreSQL server of this machine's, on loopback, for trying and testing a cluster."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from runwire_cli.harness.ports import reserve_port
from runwire_protocol.errors import RunwireError


def find(program: str) -> str | None:
    """Debian keeps the server's programs off the PATH, in a folder for each version."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda each: -float(each.parent.name))
    return shutil.which(program, path=os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")]))


def require_server() -> None:
    if not find("initdb"):
        raise RunwireError("invalid", "This needs PostgreSQL's server. On Debian, `make tools` installs it.")


class LocalPostgres:
    """It lives in a temporary folder for the length of a `with`. Every call blocks.

    `start` after `kill` brings it back at the same `url`. Keywords are the server's settings.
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
        self._end(signal.SIGQUIT)
        self._reserved.close()
        shutil.rmtree(self.folder)

    @property
    def pid(self) -> int:
        assert self._server
        return self._server.pid

    def start(self) -> None:
        settings = [f"--{name}={value}" for name, value in {**self._settings, "port": self.port}.items()]
        self._server = self._spawn("postgres", "-D", "data", *settings)
        while self._spawn("pg_isready", "-q", "-h127.0.0.1", f"-p{self.port}", "-Urunwire").wait():
            self._check(self._server.poll() is None)
            time.sleep(0.02)

    def kill(self) -> None:
        """SIGKILL the server and all its processes, so that the next start is a crash recovery."""
        os.kill(self.pid, signal.SIGSTOP)
        os.waitpid(self.pid, os.WUNTRACED)  # until then it may fork
        children = [int(pid) for pid in _output(["pgrep", "-P", str(self.pid)]).split()]
        for child in children:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
        states = ["ps", "-o", "stat=", "-p", ",".join(map(str, children))]
        # A new server refuses to start while one of them still has the shared memory.
        while children and any(not state.startswith(b"Z") for state in _output(states).split()):
            time.sleep(0.01)
        self._end(signal.SIGKILL)

    def _create(self) -> None:
        password = secrets.token_hex(16)
        self.url = f"postgresql://runwire:{password}@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(password)
        if user := _account():
            shutil.chown(self.folder, user["user"])
        options = ["--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C", "--no-sync"]
        self._check(self._spawn("initdb", "--username=runwire", *options, "data").wait() == 0)

    def _spawn(self, program: str, *arguments: str) -> "subprocess.Popen[bytes]":
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                [find(program) or program, *arguments],
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,  # so that Ctrl-C reaches the nodes first
                **_account(),
            )

    def _check(self, well: bool) -> None:
        if not well:
            said = (self.folder / "log").read_text(errors="replace")[-1000:]
            raise RunwireError("store_unavailable", f"PostgreSQL did not start. It said: {said}")

    def _end(self, number: signal.Signals) -> None:
        if self._server:
            self._server.send_signal(number)
            self._server.send_signal(signal.SIGCONT)  # in case it is paused
            self._server.wait()


def _output(command: list[str]) -> bytes:
    return subprocess.run(command, capture_output=True, check=False).stdout


def _account() -> dict[str, Any]:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
