"""Opens the login page in the user's browser, and receives the browser's return on a loopback port."""

import asyncio
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import click

from muster_core.errors import BadInput
from muster_core.text import printable

WAIT_SECONDS = 300
_PATH = "/callback"


class Callback(ThreadingHTTPServer):
    """Serves the loopback URL that the browser is redirected to after the login."""

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.uri = f"http://127.0.0.1:{self.server_port}{_PATH}"
        self.loop = asyncio.get_running_loop()
        self.redirects: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def visit(self, url: str, opens: bool, takes_paste: bool) -> dict[str, str]:
        """Send the user to the URL, and return the query parameters that the browser comes back with.

        A browser on another machine cannot come back here. With `takes_paste`, the user may paste the address
        at which it ended instead. Raise TimeoutError if neither happens within WAIT_SECONDS.
        """
        how = "Sign in with your browser. If none opens, go to" if opens else "To sign in, go to"
        click.echo(f"{how}:\n  {printable(url)}", err=True)
        if opens:
            threading.Thread(target=open_browser, args=(url,), daemon=True).start()
        if takes_paste:
            click.echo(
                "If the browser is on another machine, it ends at a page that does not load. "
                "Paste that page's address here, and press Enter.",
                err=True,
            )
            threading.Thread(target=self._read_paste, daemon=True).start()
        return await asyncio.wait_for(self.redirects.get(), WAIT_SECONDS)

    def deliver(self, query: str) -> None:
        """Hand a redirect's query to `visit`, from any thread."""
        self.loop.call_soon_threadsafe(self.redirects.put_nowait, dict(parse_qsl(query)))

    def _read_paste(self) -> None:
        # The file is unbuffered, because Python cannot exit while a thread waits on the buffered `sys.stdin`.
        with suppress(OSError, RuntimeError), open(0, "rb", buffering=0, closefd=False) as typed:
            for line in typed:
                text = line.decode(errors="replace").strip().strip("'\"<>")
                query = text.partition("?")[2].partition("#")[0]
                if {"code", "error"} & dict(parse_qsl(query)).keys():
                    return self.deliver(query)
                if text:
                    click.echo(f"Paste the whole address, which starts with {self.uri}?", err=True)
        return None


class _Handler(BaseHTTPRequestHandler):
    server: Callback
    timeout = 10

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if path != _PATH or not query:
            return self.send_error(404)
        with suppress(OSError):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"You can close this page and go back to Muster in the terminal.\n")
        self.server.deliver(query)
        return None

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, because the request's URL holds the secret authorization code."""


@contextmanager
def listening(port: int) -> Iterator[Callback]:
    """Run the callback server on the port, or on any free port if `port` is 0."""
    try:
        callback = Callback(port)
    except OSError as error:
        raise BadInput(f"Cannot listen on port {port}: {error.strerror}. Set --callback-port.") from None
    with callback:
        threading.Thread(target=callback.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield callback
        finally:
            callback.shutdown()


def open_browser(url: str) -> None:
    """Open the URL from a separate process, so that nothing the browser prints gets into the report."""
    quiet = subprocess.DEVNULL
    subprocess.run([sys.executable, "-I", "-m", "webbrowser", url], stdin=quiet, stdout=quiet, stderr=quiet)
