"""A broker whose broadcasts can be made to go wrong, for showing that views repair themselves."""

from collections.abc import Callable, Iterable

from runwire_broker.broker import Broker


class FaultyBroker(Broker):
    """Sends whatever `tamper` makes of each frame: nothing, itself twice, or one kept from earlier."""

    tamper: Callable[[bytes], Iterable[bytes]] | None = None

    def _broadcast(self, frame: bytes) -> None:
        for sent in self.tamper(frame) if self.tamper else (frame,):
            super()._broadcast(sent)
