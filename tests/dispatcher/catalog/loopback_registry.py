"""A registry on loopback that pages as the official one does."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


def row(name, *remotes, status="active", latest=True):
    return {
        "server": {
            "name": name,
            "version": "1.0.0",
            "remotes": [{"type": "sse", "url": each} if isinstance(each, str) else each for each in remotes],
        },
        "_meta": {"io.modelcontextprotocol.registry/official": {"status": status, "isLatest": latest}},
    }


def rows(numbers):
    return [row(f"test.example/s{number}", f"https://s{number}.test/mcp") for number in numbers]


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.rows = []
        self.requests = []
        # Given the number of a request, from 1, this may return a status, headers and a body to answer with.
        self.fault = lambda number: None

    def page(self, query):
        """A full page always has a cursor, so the last can be empty. Cursors need URL encoding."""
        start = int(query.get("cursor", "a/b:1+c&d=0").removeprefix("a/b:1+c&d="))
        limit = int(query.get("limit", 30))
        servers = self.rows[start : start + limit]
        more = {"nextCursor": f"a/b:1+c&d={start + limit}"} if len(servers) == limit else {}
        return json.dumps({"servers": servers, "metadata": {"count": len(servers)} | more}).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        target = urlsplit(self.path)
        query = dict(parse_qsl(target.query))
        self.server.requests.append(query)
        usual = (200, {}, self.server.page(query)) if target.path == "/v0.1/servers" else (404, {}, b"")
        status, headers, body = self.server.fault(len(self.server.requests)) or usual
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def running_registry():
    with Registry() as registry:
        thread = threading.Thread(target=registry.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield registry
        finally:
            registry.shutdown()
            thread.join()
