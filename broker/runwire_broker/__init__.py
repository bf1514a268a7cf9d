"""The broker: sockets, the store and settings around the actors. Only `Broker` and `testing` are public."""

from runwire_broker import testing
from runwire_broker.broker import Broker

__all__ = ["Broker", "testing"]
