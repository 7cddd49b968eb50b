"""Runs the exporter until it is stopped, and answers its routes, which are those of blackbox_exporter."""

import asyncio
import gc
import logging
import signal
from http import HTTPStatus
from math import inf, nan
from urllib.parse import parse_qsl

import click
from prometheus_client import Counter, generate_latest

from muster.exporter.checking import Checker
from muster.exporter.http import Request, Response, listen
from muster.exporter.own_list import OwnList
from muster_core.errors import BadInput
from muster_core.records.reasons import OUTCOMES
from muster_core.runtime.files import allow_many_sockets
from muster_core.runtime.settings import Settings
from workers.probe import Prober, warm_up

TIMEOUT_OFFSET = 0.5
"""A check ends this many seconds before Prometheus would give up, as in blackbox_exporter."""
_DEFAULT_SCRAPE_SECONDS = 120
_TIMEOUT_HEADER = b"x-prometheus-scrape-timeout-seconds"
_METRICS = "text/plain; version=0.0.4; charset=utf-8"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_USAGE = "This is Muster's exporter. Try /probe?target=URL, /metrics or /-/healthy.\n"
_SCRAPES = Counter("muster_exporter_scrapes", "The answers to /probe, by their outcome.", ["outcome"])

log = logging.getLogger(__name__)


def time_limits(header: bytes | None, check_timeout: float) -> tuple[float, float]:
    """Return how long a check may take and how long its scrape may wait, given Prometheus's timeout header.

    The scrape waits a little longer than the check, so that a server which never answers is seen to fail.
    """
    try:
        seconds = float(header or 0) or _DEFAULT_SCRAPE_SECONDS
    except ValueError:
        seconds = nan
    if not 0 < seconds < inf:
        raise BadInput("X-Prometheus-Scrape-Timeout-Seconds must be a positive number of seconds.")
    offset = min(TIMEOUT_OFFSET, seconds / 2)
    return min(check_timeout, seconds - offset), seconds - offset / 3


class Exporter:
    """Answers the requests of Prometheus."""

    def __init__(self, settings: Settings, checker: Checker, own_list: OwnList) -> None:
        self._check_timeout, self._checker, self._own_list = settings.check_timeout, checker, own_list
        self._scrapes = {outcome: _SCRAPES.labels(outcome) for outcome in OUTCOMES}

    async def answer(self, request: Request) -> Response:
        path, _, query = request.target.decode(errors="replace").partition("?")
        if path == "/probe":
            try:
                return await self._probe(request, dict(reversed(parse_qsl(query))))
            except BadInput as error:
                return Response(HTTPStatus.BAD_REQUEST, f"{error}\n")
        if path == "/metrics":
            return Response(HTTPStatus.OK, generate_latest().decode(), _METRICS)
        if path in ("/-/healthy", "/healthz", "/readyz"):
            return Response(HTTPStatus.OK, "Healthy\n")
        if path == "/-/reload" and request.method != b"POST":
            return Response(HTTPStatus.METHOD_NOT_ALLOWED, "Use POST to read the file again.\n")
        if path == "/-/reload":
            if await self.reload():
                return Response(HTTPStatus.OK, "Reloaded\n")
            return Response(HTTPStatus.INTERNAL_SERVER_ERROR, "The file cannot be used. The log says why.\n")
        return Response(HTTPStatus.OK if path == "/" else HTTPStatus.NOT_FOUND, _USAGE)

    async def reload(self) -> bool:
        """Read the exporter's file again, and return whether it could be used."""
        try:
            await self._own_list.load()
        except BadInput as error:
            log.error("The servers that were read before stay in use. %s", error)
            return False
        return True

    async def _probe(self, request: Request, parameters: dict[str, str]) -> Response:
        """Answer /probe. Any `module` is accepted, since there is only one kind of check."""
        if not (target := parameters.get("target", "").strip()):
            raise BadInput("Target parameter is missing. Ask for /probe?target=URL.")
        if "hostname" in parameters:
            raise BadInput("Muster does not take the hostname parameter. Put the host's name in the target.")
        try:
            server = self._own_list.find(target)
        except BadInput as error:
            raise BadInput(f"The target cannot be checked: {error}.") from None
        header = request.headers.get(_TIMEOUT_HEADER)
        reading, age = await self._checker.read(server, *time_limits(header, self._check_timeout))
        self._scrapes[reading.outcome].inc()
        return Response(HTTPStatus.OK, reading.page(age), _METRICS)


async def serve(settings: Settings, file: str | None) -> None:
    """Answer scrapes until SIGINT or SIGTERM, and then finish the checks that have begun.

    A second signal ends the process at once.
    """
    own_list, stop, loop = OwnList(file), asyncio.Event(), asyncio.get_running_loop()
    await own_list.load()
    allow_many_sockets()
    warm_up(settings)
    async with Prober(settings, region="exporter", reviews_tools=False) as prober:
        checker = Checker(settings, prober, own_list)
        exporter = Exporter(settings, checker, own_list)
        host = f"[{settings.metrics_host}]" if ":" in settings.metrics_host else settings.metrics_host
        try:
            server = await listen(settings.metrics_host, settings.metrics_port, exporter.answer)
        except OSError as error:
            raise BadInput(
                f"Cannot listen on {host}:{settings.metrics_port}: {error.strerror}. "
                "Change --metrics-host or --metrics-port."
            ) from None
        for number in _STOP_SIGNALS:
            loop.add_signal_handler(number, stop.set)
        loop.add_signal_handler(signal.SIGHUP, lambda: asyncio.create_task(exporter.reload()))
        gc.freeze()  # The collector need not look again at what is loaded by now.
        address = f"http://{host}:{server.sockets[0].getsockname()[1]}"
        click.echo(
            f"The exporter listens at {address} and answers /probe?target=URL. Press Ctrl-C to stop it."
        )
        await stop.wait()
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        server.close()
        click.echo("The exporter is finishing its checks. Press Ctrl-C again to stop it at once.", err=True)
        await checker.close()
