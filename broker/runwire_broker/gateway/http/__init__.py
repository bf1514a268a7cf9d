"""HTTP and WebSocket plumbing: connections, parsing requests and writing replies."""
