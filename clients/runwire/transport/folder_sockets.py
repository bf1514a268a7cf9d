"""A client's sockets to whichever broker has a data folder open, on whatever port."""

from collections.abc import Callable

from runwire.config.addresses import parse_url
from runwire.config.data_folder import DataFolder
from runwire.config.local_key import keys_of
from runwire.transport.node_sockets import NodeSockets
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log


class FolderSockets:
    """A stand-in for `NodeSockets` that opens new sockets whenever the data folder names another address.

    So a broker that comes back on a new port looks like any restart. The folder is read before every frame
    is sent. A timer would be too late: ZeroMQ reconnects by itself, and the old port may by then belong to
    another broker, which accepts the same local key.
    """

    def __init__(
        self,
        folder: DataFolder,
        on_frame: Callable[[bytes], None],
        on_writable: Callable[[], None],
        on_refused: Callable[[str], None],
    ) -> None:
        self._folder = folder
        self._callbacks = on_frame, on_writable, on_refused
        self._url: str | None = None
        self._sockets: NodeSockets | None = None
        """The sockets to `_url`, or None while no broker has the folder open."""
        self._on_fragment: Callable[[bytes], None] | None = None
        self._prefixes: set[bytes] = set()
        """The current subscriptions, which new sockets must repeat."""
        self._logged_problem = ""
        self._move_to(folder.find_url())

    @property
    def refusal(self) -> str:
        sockets = self._current_sockets()
        return sockets.refusal if sockets else ""

    def send(self, frame: bytes) -> bool:
        sockets = self._current_sockets()
        return sockets.send(frame) if sockets else False

    def listen(self, port: int, on_fragment: Callable[[bytes], None]) -> None:
        self._on_fragment = on_fragment
        if self._sockets:
            self._sockets.listen(port, on_fragment)

    def subscribe(self, prefix: bytes, on: bool) -> None:
        if on:
            self._prefixes.add(prefix)
        else:
            self._prefixes.discard(prefix)
        if self._sockets:
            self._sockets.subscribe(prefix, on)

    def close(self) -> None:
        if self._sockets:
            self._sockets.close()
        self._url = None
        self._sockets = None

    def _current_sockets(self) -> NodeSockets | None:
        """Read the folder, and return the sockets to the broker that has it open, if there is one."""
        try:
            self._move_to(self._folder.find_url())
            self._logged_problem = ""
        except RunwireError as error:  # the folder or its key file cannot be read, perhaps only for a while
            self.close()
            if error.message != self._logged_problem:
                log.error("data_folder_unusable", reason=error.message)
            self._logged_problem = error.message
        return self._sockets

    def _move_to(self, url: str | None) -> None:
        """Replace the sockets with new ones to `url`, with the same subscriptions, if the address differs."""
        if url == self._url:
            return
        self.close()
        if url is None:
            return
        addresses, key_file = parse_url(url)
        self._sockets = NodeSockets(str(addresses[0]), keys_of(key_file), *self._callbacks)
        self._url = url
        if self._on_fragment:
            self._sockets.listen(0, self._on_fragment)  # the reply to the next head check names the port
            for prefix in self._prefixes:
                self._sockets.subscribe(prefix, True)
