"""Runs the exporters and the SDK that a worker is compared with, and measures their CPU seconds."""

import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

import uvloop
from uv import find_uv_bin

from benchmarks.stage import Stage, cpu_seconds, family, require
from muster.lab.servers import MODERN, message_for
from muster.local.shared_server import free_port

PACE = 200
"""The steady pace in checks a second, for Muster and its peers."""
SCRAPERS = 100
"""At most this many scrapes are in flight, each on a connection that stays open."""
_BLACKBOX = Path(__file__).parents[1] / ".tools/blackbox/usr/bin/prometheus-blackbox-exporter"
_SDK_PINS = Path(__file__).parents[1] / "tests/workers/probe/mcp/sdks/mcp-2.txt"
_META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": {"name": "blackbox_exporter", "version": "0"},
}
_POST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": _META}}
_MODULE = {
    "prober": "http",
    "timeout": "20s",
    "http": {
        "method": "POST",
        "preferred_ip_protocol": "ip4",
        "fail_if_not_ssl": True,
        "headers": {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": MODERN,
            "Mcp-Method": "tools/list",
        },
        "body": json.dumps(_POST),
    },
}


class _Scraped:
    """Scrapes an exporter as Prometheus does, but without gzip, and checks the metrics of every answer."""

    def __init__(self, stage: Stage, pid: int, port: int, expected: Mapping[str, float]) -> None:
        self._pid, self._expected = pid, expected
        self._run = stage.enter_context(asyncio.Runner(loop_factory=uvloop.new_event_loop)).run
        self._connections = [self._run(asyncio.open_connection("127.0.0.1", port)) for _ in range(SCRAPERS)]
        for _, writer in self._connections:
            stage.callback(writer.close)

    def cost(self, url: str, checks: int, pace: float) -> float:
        """Return the CPU seconds of this many probes of the URL, at `pace` a second or as fast as they go."""
        before = cpu_seconds(family(self._pid))
        pages = self._run(self._scrape(url, checks, pace))
        spent = cpu_seconds(family(self._pid)) - before
        for page in pages:
            found = dict(re.findall(r"^(\w+) (\S+)$", page, re.MULTILINE))
            right = all(float(found.get(name, "nan")) == value for name, value in self._expected.items())
            require(right, f"an exporter's probe of {url} went wrong:\n{page}")
        return spent

    async def _scrape(self, url: str, checks: int, pace: float) -> list[str]:
        started, pages = time.monotonic(), []

        async def scraper(first: int) -> None:
            # Each scraper has a target of its own, since Muster lets overlapping scrapes share one check.
            request = f"GET /probe?module=mcp&target={url}-{first} HTTP/1.1\r\nHost: localhost\r\n\r\n"
            reader, writer = self._connections[first]
            for number in range(first, checks, SCRAPERS):
                await asyncio.sleep(started + number / pace - time.monotonic())
                writer.write(request.encode())
                length = re.search(rb"Content-Length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
                page = reader.readexactly(int(length[1])) if length else reader.readuntil(b"\r\n0\r\n\r\n")
                pages.append((await page).decode())

        await asyncio.gather(*map(scraper, range(SCRAPERS)))
        return pages


class Blackbox(_Scraped):
    """Runs blackbox_exporter, which sends the same POST as Muster but does not parse the reply."""

    def __init__(self, stage: Stage) -> None:
        require(_BLACKBOX.exists(), "blackbox_exporter is missing. `make bench-check` fetches it.")
        config, port = stage.home / "blackbox.yml", free_port()
        config.write_text(json.dumps({"modules": {"mcp": _MODULE}}))
        command = [_BLACKBOX, f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}"]
        # A `ca_file` in its module would be read again for each probe. These roots are read once.
        pid = stage.start_program(command, port, SSL_CERT_FILE=stage.settings.ca_file)
        length = len(message_for("modern", _POST)[1])
        super().__init__(
            stage, pid, port, {"probe_success": 1, "probe_http_uncompressed_body_length": length}
        )


class Exporter(_Scraped):
    """Runs `muster exporter`, with a rate limit that holds nothing up."""

    def __init__(self, stage: Stage) -> None:
        pid = stage.start("exporter", metrics_port=(port := free_port()), host_rate=1e6)
        stage.await_port(port)
        super().__init__(
            stage, pid, port, {"probe_success": 1, "muster_probe_tools": 9, "muster_probe_age_seconds": 0}
        )


def sdk_cost(stage: Stage, url: str, checks: int) -> float:
    """Measure the official Python SDK's client, run with the same Python and OpenSSL as Muster."""
    uv = [find_uv_bin(), "run", "-q", "--no-project", "--isolated", "--python", sys.executable]
    client = [Path(__file__).with_name("sdk_client.py"), url, stage.settings.ca_file, str(checks)]
    command = [*uv, "--with-requirements", _SDK_PINS, "python", "-P", *client]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
