"""Serves a role's /metrics, and says where in a file for Prometheus's file discovery."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prometheus_client import REGISTRY, CollectorRegistry, start_http_server

from muster_core.errors import BadInput
from muster_core.settings import Settings

log = logging.getLogger(__name__)


@contextmanager
def serving_metrics(settings: Settings, role: str, registry: CollectorRegistry = REGISTRY) -> Iterator[None]:
    try:
        server, _ = start_http_server(settings.metrics_port, settings.metrics_host, registry)
    except OSError as error:
        raise BadInput(
            f"Cannot serve metrics on {settings.metrics_host}:{settings.metrics_port}: {error.strerror}. "
            "Change MUSTER_METRICS_HOST or MUSTER_METRICS_PORT."
        ) from None
    address = f"{settings.metrics_host}:{server.server_port}"
    target = settings.home / "metrics" / f"{role}-{os.getpid()}.json"
    target.parent.mkdir(parents=True, exist_ok=True)
    _forget_killed(target.parent)
    target.write_text(json.dumps([{"targets": [address], "labels": {"role": role}}]))
    log.info("Serving metrics at http://%s/metrics", address)
    try:
        yield
    finally:
        target.unlink(missing_ok=True)
        server.shutdown()
        server.server_close()


def _forget_killed(folder: Path) -> None:
    for target in folder.glob("*-[0-9]*.json"):
        try:
            os.kill(int(target.stem.rpartition("-")[2]), 0)
        except (ProcessLookupError, PermissionError):
            target.unlink(missing_ok=True)
