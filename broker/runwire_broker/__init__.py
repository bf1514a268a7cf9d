"""The broker: the sockets, the store and the gateway around the actors. Only `__all__` is public."""

from runwire_broker import testing
from runwire_broker.broker import Broker
from runwire_broker.gateway.app import Gateway
from runwire_broker.gateway.auth.hooks import Refused, Send
from runwire_broker.gateway.auth.identity import Action, Identity

__all__ = ["Action", "Broker", "Gateway", "Identity", "Refused", "Send", "testing"]
