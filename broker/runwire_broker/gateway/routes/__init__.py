"""The routes of runwire's own HTTP API, its WebSocket, its probes and its static pages."""
