"""Runs the site's web server until it is told to stop."""

import errno
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from flask import Flask
from waitress import wasyncore
from waitress.server import create_server

from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings

_THREADS = 8
_STOP_SECONDS = 3

# Waitress would otherwise log a warning whenever a request waits for a thread.
logging.getLogger("waitress.queue").setLevel(logging.ERROR)


@contextmanager
def serving(app: Flask, settings: Settings, *, any_port: bool = False) -> Iterator[str]:
    """Serve the app in a background thread, and yield the site's address.

    With `any_port`, a free port is used if the configured port is taken.
    """
    listener = _listen(settings.site_host, settings.site_port, any_port)
    channels: dict[int, Any] = {}
    behind_proxies: dict[str, Any] = {
        "trusted_proxy": "*",
        "trusted_proxy_count": settings.site_proxies,
        "trusted_proxy_headers": {"x-forwarded-for"},
    }
    server: Any = create_server(
        app,
        map=channels,
        sockets=[listener],
        threads=_THREADS,
        ident="Muster",
        url_prefix=urlsplit(settings.site_url).path.rstrip("/"),
        max_request_body_size=16 * 2**10,
        connection_limit=500,
        channel_timeout=30,
        asyncore_use_poll=True,
        # With no proxy to trust, its headers are kept so that a private site can refuse the request.
        **(behind_proxies if settings.site_proxies else {"clear_untrusted_proxy_headers": False}),
    )
    loop = threading.Thread(target=server.run, name="site", daemon=True)
    loop.start()
    host, port = listener.getsockname()[:2]
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    finally:
        server.task_dispatcher.shutdown(cancel_pending=False, timeout=_STOP_SECONDS)
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        loop.join(_STOP_SECONDS)


def _listen(host: str, port: int, any_port: bool) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if any_port and port and error.errno in (errno.EADDRINUSE, errno.EACCES):
            return _listen(host, 0, any_port=False)
        raise BadInput(
            f"Cannot serve the site on port {port} of {host}: {error.strerror}. "
            "Change MUSTER_SITE_HOST or MUSTER_SITE_PORT."
        ) from None
