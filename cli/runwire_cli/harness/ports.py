"""Reserves loopback ports for servers that are killed and started again."""

import socket


def reserve_port() -> socket.socket:
    """Return a socket that holds a free port on 127.0.0.1 until it is closed.

    The socket is bound but does not listen, which keeps Linux from giving the port to anyone else while the
    server is down. A server that also sets SO_REUSEADDR can still listen there.
    """
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind(("127.0.0.1", 0))
    return reserved
