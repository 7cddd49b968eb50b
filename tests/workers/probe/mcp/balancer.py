"""A TCP balancer on loopback, which gives each connection to one of several servers."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import httpx


@contextmanager
def balancing(urls, host="127.0.0.1", port=0):
    """Yields its URL. The iterator `urls` gives the path first, and then a server for each connection."""
    first = httpx.URL(next(urls))

    class Balancer(socketserver.ThreadingTCPServer):
        daemon_threads = True

        def process_request(self, client, _):
            super().process_request(client, httpx.URL(next(urls)).port)

        def finish_request(self, client, port):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                other = {client: server, server: client}
                for end in other:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while data := (ready := select.select(other, [], [])[0][0]).recv(2**16):
                    other[ready].sendall(data)

    with Balancer((host, port), None) as balancer:
        threading.Thread(target=balancer.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield str(first.copy_with(host=host, port=balancer.server_address[1]))
        finally:
            balancer.shutdown()
