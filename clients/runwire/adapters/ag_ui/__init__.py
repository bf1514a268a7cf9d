"""Offers a server that speaks AG-UI, a protocol of agent events over HTTP, as a runwire agent."""

from runwire.config.extras import needs

with needs("ag-ui"):
    from runwire.adapters.ag_ui.agent import offer

__all__ = ["offer"]
