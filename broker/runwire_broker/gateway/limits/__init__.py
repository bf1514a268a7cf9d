"""The limits on what one space may take of a gateway: requests, connections, watches and memory."""
