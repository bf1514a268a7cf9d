"""A broker whose broadcasts can be made to go wrong, for showing that views repair themselves."""

from collections.abc import Callable, Iterable
from typing import Self

from runwire_broker.broker import Broker, listeners_of


class FaultyBroker(Broker):
    """Sends whatever `tamper` makes of each frame: nothing, itself twice, or one kept from earlier."""

    tamper: Callable[[bytes], Iterable[bytes]] | None = None

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        listeners = listeners_of(self)
        send = listeners.broadcast

        def send_tampered(frame: bytes) -> None:
            for sent in self.tamper(frame) if self.tamper else (frame,):
                send(sent)

        listeners.broadcast = send_tampered
        return self
