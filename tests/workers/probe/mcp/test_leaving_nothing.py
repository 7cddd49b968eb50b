"""Real servers that hold something for each session."""

import asyncio
import os
import select
import shlex
import sys
from contextlib import suppress

import httpx

from muster.check.examining import CheckOptions, examine
from tests.workers.probe.mcp.test_official_sdks import PINS, listening, node_script, official
from tests.workers.probe.probing import LOOPBACK, probe
from workers.probe import OwnerHeaders


def visit(url):
    """Ten checks, and then one with --conformance."""
    checks = [probe(url, deep=deep, era="handshake").check for deep in [True, False] * 5]
    assert {(check.outcome, check.leaves_session) for check in checks} == {("up", False)}
    _, explanation, _ = asyncio.run(examine(LOOPBACK, url, CheckOptions(OwnerHeaders([]), conformance=True)))
    assert "pass" in {ruling.result for ruling in explanation.conformance}
    return checks[0]


def ends(process_id):
    with suppress(ProcessLookupError), os.fdopen(os.pidfd_open(process_id)) as process:
        return bool(select.select([process], [], [], 30)[0])
    return True


def test_supergateway_is_left_with_no_child(tmp_path):
    log = tmp_path / "children"
    child = shlex.join([sys.executable, "-S", str(PINS / "node-servers" / "child.py"), str(log)])
    options = ["--stdio", child, "--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none"]
    with listening(node_script("gateway.js"), options) as origin:
        check = visit(f"{origin}/mcp")
        children = [*map(int, log.read_text().split())]
        assert len(children) > 10 and all(map(ends, children))
    assert (check.protocol_version, check.sdk) == ("2024-11-05", "unknown")


def test_fastmcp_is_left_with_no_session():
    with official("fastmcp-2", "stateful") as url:
        assert visit(url).sdk == "python-fastmcp"
        sessions = httpx.get(url.replace("/mcp", "/sessions"), trust_env=False).json()
    assert sessions["given"] > 15 and sessions["open"] == 0
