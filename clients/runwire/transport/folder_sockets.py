"""A client's sockets to whichever broker has a data folder open, on whatever port."""

from collections.abc import Callable

from runwire.config.addresses import parse_url
from runwire.config.data_folder import DataFolder
from runwire.config.local_key import keys_of
from runwire.transport.node_sockets import NodeSockets
from runwire_protocol.errors import RunwireError
from runwire_protocol.logs import log


class FolderLink:
    """A `Link` that is replaced when the folder's address changes, so a relaunch looks like any restart.

    It reads the folder before every frame. ZeroMQ reconnects by itself, sooner than a timer would notice,
    and the old port may by then be another broker's, which takes the same local key.
    """

    def __init__(
        self,
        folder: DataFolder,
        on_frame: Callable[[bytes], None],
        on_writable: Callable[[], None],
        on_refused: Callable[[str], None],
    ) -> None:
        self._folder, self._callbacks = folder, (on_frame, on_writable, on_refused)
        self._url: str | None = None
        self._link: NodeSockets | None = None
        self._on_piece: Callable[[bytes], None] | None = None
        self._prefixes: set[bytes] = set()
        self._logged_problem = ""
        self._move_to(folder.find_url())

    @property
    def refusal(self) -> str:
        link = self._current_link()
        return link.refusal if link else ""

    def send(self, frame: bytes) -> bool:
        link = self._current_link()
        return link.send(frame) if link else False

    def listen(self, port: int, on_piece: Callable[[bytes], None]) -> None:
        self._on_piece = on_piece
        if self._link:
            self._link.listen(port, on_piece)

    def subscribe(self, prefix: bytes, on: bool) -> None:
        (self._prefixes.add if on else self._prefixes.discard)(prefix)
        if self._link:
            self._link.subscribe(prefix, on)

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._url = self._link = None

    def _current_link(self) -> NodeSockets | None:
        try:
            self._move_to(self._folder.find_url())
            self._logged_problem = ""
        except RunwireError as error:  # the folder or its key file cannot be read, which may pass
            self.close()
            if error.message != self._logged_problem:
                log.error("data_folder_unusable", reason=error.message)
            self._logged_problem = error.message
        return self._link

    def _move_to(self, url: str | None) -> None:
        if url == self._url:
            return
        self.close()
        if url is None:
            return
        addresses, key_file = parse_url(url)
        self._link = NodeSockets(str(addresses[0]), keys_of(key_file), *self._callbacks)
        self._url = url
        if self._on_piece:
            self._link.listen(0, self._on_piece)  # the next head check names the port
            for prefix in self._prefixes:
                self._link.subscribe(prefix, True)
