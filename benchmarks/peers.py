"""Runs the programs that Muster's checks are compared with, and measures the CPU seconds that they take."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import urllib3
from uv import find_uv_bin

from benchmarks.stage import Stage, cpu_seconds, family, require
from muster.lab.servers import MODERN, message_for
from muster.local.keeper import end_with_parent
from muster.local.shared_server import free_port
from tests.rig import until

PACE = 200
"""Checks a second, for Muster and its peers."""
_BLACKBOX = Path(__file__).parents[1] / ".tools/blackbox/usr/bin/prometheus-blackbox-exporter"
_SDK_PINS = Path(__file__).parents[1] / "tests/workers/probe/mcp/sdks/mcp-2.txt"
_SCRAPERS = 200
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


class Blackbox:
    """Runs blackbox_exporter, which sends the same POST as Muster but does not parse the reply.

    Its scrapes reuse one connection and are not gzipped, to keep their cost low.
    """

    def __init__(self, stage: Stage) -> None:
        require(_BLACKBOX.exists(), "blackbox_exporter is missing. `make bench-check` fetches it.")
        config, port = stage.home / "blackbox.yml", free_port()
        config.write_text(json.dumps({"modules": {"mcp": _MODULE}}))
        self._process = subprocess.Popen(
            [_BLACKBOX, f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}"],
            # A `ca_file` in its module would be read again for each probe. These roots are read once.
            env={"SSL_CERT_FILE": stage.settings.ca_file},
            stderr=subprocess.DEVNULL,
            preexec_fn=end_with_parent,
        )
        stage.enter_context(self._process)
        stage.callback(self._process.kill)
        self._pool = stage.enter_context(urllib3.HTTPConnectionPool("127.0.0.1", port, maxsize=_SCRAPERS))
        until(self._listens)

    def cost(self, url: str, checks: int, pace: float) -> float:
        before, started, scrapes = cpu_seconds(family(self._process.pid)), time.monotonic(), []
        with ThreadPoolExecutor(_SCRAPERS) as scrapers:
            for number in range(checks):
                time.sleep(max(0, started + number / pace - time.monotonic()))
                scrapes.append(scrapers.submit(self._pool.request, "GET", f"/probe?module=mcp&target={url}"))
        for scrape in scrapes:
            figures = dict(line.split(" ")[:2] for line in scrape.result().data.decode().splitlines())
            whole = float(figures["probe_http_uncompressed_body_length"]) == len(
                message_for("modern", _POST)[1]
            )
            require(figures["probe_success"] == "1" and whole, "a probe of blackbox_exporter failed")
        return cpu_seconds(family(self._process.pid)) - before

    def _listens(self) -> bool:
        with suppress(urllib3.exceptions.HTTPError):
            return self._pool.request("GET", "/", retries=False).status == 200
        return False


def sdk_cost(stage: Stage, url: str, checks: int) -> float:
    """Measure the official Python SDK's client, run with the same Python and OpenSSL as Muster."""
    uv = [find_uv_bin(), "run", "-q", "--no-project", "--isolated", "--python", sys.executable]
    client = [Path(__file__).with_name("sdk_client.py"), url, stage.settings.ca_file, str(checks)]
    command = [*uv, "--with-requirements", _SDK_PINS, "python", "-P", *client]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
