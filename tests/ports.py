"""Sets loopback ports aside, so that a test which runs in parallel cannot be given the same one."""

import atexit
import socket


def reserved_port():
    """Return a port that refuses connections until a server is told to listen on it.

    A socket that never listens keeps the port until this process ends. Linux then gives the port to nobody
    who asks for a free one, but still lets a server bind it by number with SO_REUSEADDR, as servers do.
    """
    holder = socket.socket()
    atexit.register(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]
