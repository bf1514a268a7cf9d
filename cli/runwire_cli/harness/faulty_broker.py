"""A broker whose broadcasts can be made to go wrong, for showing that views repair themselves."""

from collections.abc import Callable, Iterable
from typing import Self

from runwire_broker.broker import Broker, listeners_of


class FaultyBroker(Broker):
    """A broker that passes each broadcast frame through `tamper`, if that is set."""

    tamper: Callable[[bytes], Iterable[bytes]] | None = None
    """Given a frame, returns the frames to send in its place: none, itself twice, or one kept from earlier.
    """

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        listeners = listeners_of(self)
        send = listeners.broadcast

        def send_tampered(frame: bytes) -> None:
            for sent in self.tamper(frame) if self.tamper else (frame,):
                send(sent)

        listeners.broadcast = send_tampered
        return self
