"""A server on loopback that sends exactly the bytes that a test asks for."""

import json
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import parse_headers

JSON = {"Content-Type": "application/json"}
EVENTS = {"Content-Type": "text/event-stream"}
HTML = {"Content-Type": "text/html"}

HOLD = object()
"""As a part of a reply: say no more, until the client leaves."""
CLOSE = object()


@dataclass
class Request:
    verb: str
    path: str
    headers: object
    body: dict

    @property
    def method(self):
        return self.body.get("method", self.verb)

    @property
    def params(self):
        return self.body.get("params", {})

    @property
    def modern(self):
        return "Mcp-Method" in self.headers


def head(status=200, headers=None):
    lines = [f"HTTP/1.1 {status} Status", *(f"{name}: {value}" for name, value in (headers or {}).items())]
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def encoded(body):
    return body if isinstance(body, bytes) else json.dumps(body, ensure_ascii=False).encode()


def reply(body=b"", status=200, headers=JSON):
    return head(status, headers | {"Content-Length": len(encoded(body))}) + encoded(body)


def event(data):
    return b"event: message\r\ndata: %s\r\n\r\n" % encoded(data)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, answer, tls, host):
        super().__init__((host, 0), None)
        self.answer, self.tls = answer, tls
        self.requests, self.connections = [], 0
        self.port = self.server_address[1]
        self.origin = f"{'https' if tls else 'http'}://{host}:{self.port}"
        self.url = f"{self.origin}/mcp"

    @property
    def methods(self):
        return [request.method for request in self.requests]

    def finish_request(self, sock, _):
        self.connections += 1
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            sock = self.tls.wrap_socket(sock, server_side=True) if self.tls else sock
            with sock, sock.makefile("rb") as incoming:
                while (line := incoming.readline()) and self._exchange(line, incoming, sock):
                    pass

    def _exchange(self, line, incoming, sock):
        verb, path, _ = line.decode().split()
        headers = parse_headers(incoming)
        try:
            body = json.loads(incoming.read(int(headers.get("Content-Length", 0))) or "{}")
        except json.JSONDecodeError:
            body = {}
        self.requests.append(request := Request(verb, path, headers, body))
        parts = self.answer(request)
        for part in [parts] if isinstance(parts, bytes) or parts in (HOLD, CLOSE) else parts:
            if part is HOLD:
                incoming.read()
            if part is HOLD or part is CLOSE:
                return False
            sock.sendall(part)
        return True


@contextmanager
def serving(answer, tls=None, host="127.0.0.1"):
    """`answer` maps a request to its reply: bytes, or an iterable of parts."""
    with Server(answer, tls, host) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
