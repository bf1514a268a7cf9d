"""Viewers that cost little: they tape the bytes that arrive, and read them when the clock has stopped."""

import select
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any
from urllib.parse import urlsplit

import h11
import msgspec
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from benchmarks.work import now_us

END = "<the end>"
"""It follows a run's last delta, so that a viewer knows when to stop without parsing."""
_END = END.encode()
READ_BYTES = 65_536
NAP_S = 0.001
"""Between looks. To wake a viewer for each frame would cost the server CPU that a remote one does not."""


class Viewer:
    """One connection, of any protocol. `decode` turns its bytes into the text of each frame that they end."""

    def __init__(self, connection: socket.socket, decode: Callable[[bytes], Iterable[str]]) -> None:
        self.connection, self._decode = connection, decode
        self._tape = bytearray()
        self._marks: list[int] = [0]
        self._times_us: list[int] = []

    def record(self) -> bool:
        """Take what has arrived, and say whether that was the end."""
        if not (data := self.connection.recv(READ_BYTES)):
            raise ConnectionError("The server closed a viewer. Viewers answer no ping, so they last 40 s.")
        self._times_us.append(now_us())
        self._tape += data
        self._marks.append(len(self._tape))
        return self._tape.find(_END, -len(data) - len(_END)) >= 0

    def replay(self) -> Iterator[tuple[int, str]]:
        """Each frame's text, with the time at which it arrived."""
        for arrived_us, (start, stop) in zip(self._times_us, pairwise(self._marks), strict=True):
            for text in self._decode(bytes(self._tape[start:stop])):
                if text:
                    yield arrived_us, text.removesuffix(END)


def record(viewers: list[Viewer]) -> None:
    watching = {viewer.connection.fileno(): viewer for viewer in viewers}
    with select.epoll() as poller:
        for descriptor in watching:
            poller.register(descriptor, select.EPOLLIN)
        while watching:
            time.sleep(NAP_S)
            for descriptor, _ in poller.poll(0, len(watching)):
                if watching[descriptor].record():
                    poller.unregister(descriptor)
                    del watching[descriptor]


class EventStream:
    """A blocking client of server-sent events whose data is JSON. It waits for the first event."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.connection = socket.create_connection((parts.hostname, parts.port), timeout=10)
        self._http, self._rest = h11.Connection(h11.CLIENT), b""
        request = h11.Request(method="GET", target=parts.path, headers=[("host", parts.netloc)])
        self.connection.sendall(self._http.send(request) + self._http.send(h11.EndOfMessage()))
        while not self._events(self.connection.recv(READ_BYTES)):
            pass

    def viewer(self, text_of: Callable[[Any], str]) -> Viewer:
        self.connection.settimeout(None)
        return Viewer(self.connection, lambda data: map(text_of, self._events(data)))

    def _events(self, data: bytes) -> list[Any]:
        self._http.receive_data(data)
        while (event := self._http.next_event()) is not h11.NEED_DATA:
            if isinstance(event, h11.Data):
                self._rest += event.data
            elif not (isinstance(event, h11.Response) and event.status_code == 200):
                raise ConnectionError(f"A viewer's stream gave {event}.")
        *lines, self._rest = self._rest.split(b"\n")
        return [msgspec.json.decode(line[5:]) for line in lines if line.startswith(b"data:")]


class WebSocket:
    """A blocking client, for servers whose frames are JSON arrays."""

    def __init__(self, url: str) -> None:
        uri = parse_uri(url.replace("http", "ws", 1))
        self.connection = socket.create_connection((uri.host, uri.port), timeout=10)
        self._protocol = ClientProtocol(uri, max_size=None)
        self._protocol.send_request(self._protocol.connect())
        self._flush()
        while not self._protocol.events_received():
            self._protocol.receive_data(self.connection.recv(READ_BYTES))
            if self._protocol.handshake_exc:
                raise self._protocol.handshake_exc

    def ask(self, message: dict[str, str], answer: str) -> None:
        """Send, and wait for an item of the type `answer`."""
        self._protocol.send_text(msgspec.json.encode(message))
        self._flush()
        heard: list[Any] = []
        while not any(item["type"] == answer for item in heard):
            if not (data := self.connection.recv(READ_BYTES)):
                raise ConnectionError(f"The server closed a viewer's connection after {heard}.")
            heard += (item for items in self._frames(data) for item in items)

    def viewer(self, text_of: Callable[[Any], str]) -> Viewer:
        self.connection.settimeout(None)  # a timeout costs a system call in every read
        return Viewer(
            self.connection, lambda data: ["".join(map(text_of, items)) for items in self._frames(data)]
        )

    def _frames(self, data: bytes) -> list[Any]:
        self._protocol.receive_data(data)
        return [
            msgspec.json.decode(frame.data)
            for frame in self._protocol.events_received()
            if isinstance(frame, Frame) and frame.opcode is Opcode.TEXT
        ]

    def _flush(self) -> None:
        self.connection.sendall(b"".join(self._protocol.data_to_send()))
