"""The broker: the sockets, the store and the gateway around the actors. Only `__all__` is public."""

from runwire_broker import testing
from runwire_broker.broker import Broker
from runwire_broker.gateway.app import Gateway

__all__ = ["Broker", "Gateway", "testing"]
