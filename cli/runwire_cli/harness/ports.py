"""Ports for servers that are killed and started again."""

import socket


def reserve_port() -> socket.socket:
    """Bound but not listening, it keeps Linux from giving its port to anyone else while the server is down.

    With SO_REUSEADDR on both, the server may still listen there.
    """
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind(("127.0.0.1", 0))
    return reserved
