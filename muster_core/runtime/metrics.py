"""Serves a process's /metrics, /healthz and /readyz, and writes their address to a file for Prometheus."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import REGISTRY, make_wsgi_app, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from redis import RedisError

from muster_core.errors import BadInput, MusterError
from muster_core.runtime.files import write_whole
from muster_core.runtime.settings import Settings

log = logging.getLogger(__name__)


class ReadGauge(NamedTuple):
    """Declares a gauge whose values are read from Redis or the store, instead of being set by this process.

    Pass the arguments as literals, because `make docs` reads them from the source for the manual.
    """

    name: str
    meaning: str
    labels: Sequence[str] = ()

    def family(self, value: float | None = None) -> GaugeMetricFamily:
        """Return the gauge for a collector to yield. A gauge with labels starts without any samples."""
        return GaugeMetricFamily(self.name, self.meaning, value, self.labels or None)


@contextmanager
def serving_metrics(
    settings: Settings,
    role: str,
    ready: Callable[[], object] = lambda: None,
    pages: Mapping[str, Collector] | None = None,
) -> Iterator[None]:
    """Serve the role's metrics and health checks for as long as the `with` block runs.

    /readyz calls `ready`, which should raise an error that says what to do while the role cannot work.
    `pages` maps further paths to their metrics, and may also replace /metrics.
    """
    try:
        server, _ = start_http_server(settings.metrics_port, settings.metrics_host)
    except OSError as error:
        raise BadInput(
            f"Cannot serve metrics on {settings.metrics_host}:{settings.metrics_port}: {error.strerror}. "
            "Change MUSTER_METRICS_HOST or MUSTER_METRICS_PORT."
        ) from None
    server.set_app(_app(ready, {"/metrics": REGISTRY, **(pages or {})}))
    address = f"{settings.metrics_host}:{server.server_port}"
    target = settings.home / "metrics" / f"{role}-{os.getpid()}.json"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _forget_killed(target.parent)
        write_whole(target, json.dumps([{"targets": [address], "labels": {"role": role}}]).encode(), 0o666)
    except OSError as error:
        log.warning("Prometheus will not find this role by its file: %s", error)
    log.info("Serving metrics at http://%s/metrics", address)
    try:
        yield
    finally:
        target.unlink(missing_ok=True)
        server.shutdown()
        server.server_close()


def _app(ready: Callable[[], object], pages: Mapping[str, Collector]) -> WSGIApplication:
    def answer(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path, status, text = environ["PATH_INFO"], "200 OK", "ok"
        if path in pages:
            page: WSGIApplication = make_wsgi_app(pages[path])
            return page(environ, start_response)
        if path == "/readyz":
            try:
                ready()
            except (MusterError, RedisError) as error:
                status, text = "503 Service Unavailable", str(error)
        elif path != "/healthz":
            status, text = "404 Not Found", f"Try {', '.join(pages)}, /healthz or /readyz."
        start_response(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode()]

    return answer


def _forget_killed(folder: Path) -> None:
    """Delete the address files that were left behind by processes that are gone."""
    for target in folder.glob("*-[0-9]*.json"):
        try:
            os.kill(int(target.stem.rpartition("-")[2]), 0)
        except (ProcessLookupError, PermissionError):
            target.unlink(missing_ok=True)
