"""Servers that nobody here wrote."""

import fcntl
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.npm import ENVIRONMENTS, with_packages
from tests.workers.probe.probing import probe

PINS = Path(__file__).parent / "sdks"
NOTES = ["undescribed_parameter"]


def python_of(sdk):
    """Makes the environment on first use, and again when its pins change."""
    pins, folder = PINS / f"{sdk}.txt", ENVIRONMENTS / sdk
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    ENVIRONMENTS.mkdir(exist_ok=True)
    with (ENVIRONMENTS / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (python.exists() and installed.exists() and installed.read_text() == pins.read_text()):
            uv = find_uv_bin()
            subprocess.run([uv, "venv", "-q", "--clear", "--python", sys.executable, folder], check=True)
            subprocess.run([uv, "pip", "install", "-q", "--python", python, "-r", pins], check=True)
            installed.write_text(pins.read_text())
    return python


def node_script(name):
    return ["node", with_packages(PINS / "node-servers", "node-servers") / name]


@contextmanager
def listening(program, arguments):
    """Yields the origin of a server that is handed its socket."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [*program, str(listener.fileno()), *arguments]
        # supergateway stops when its input ends.
        process = subprocess.Popen(command, pass_fds=[listener.fileno()], stdin=subprocess.PIPE)
        port = listener.getsockname()[1]
    with process:
        try:
            with socket.create_connection(("127.0.0.1", port)) as waiting:
                waiting.sendall(b"GET /ready HTTP/1.1\r\nHost: localhost\r\n\r\n")
                assert waiting.recv(12) == b"HTTP/1.1 404"
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@contextmanager
def official(sdk, modes):
    family, _, release = sdk.partition("-")
    if family == "typescript":
        program, modes = node_script("server.js"), f"{release} {modes}"
    else:
        program = [python_of(sdk), PINS / "server.py"]
    with listening(program, modes.split()) as origin:
        yield origin + ("/sse" if "http+sse" in modes else "/mcp/" if sdk.startswith("mcp-1.9") else "/mcp")


@pytest.mark.parametrize("modes", ["stateful sse", "stateful json", "stateless sse", "stateless json"])
def test_sdk_2_is_modern_and_speaks_the_handshake_too(modes):
    with official("mcp-2", modes) as url:
        deep = probe(url, deep=True).check
        routine = probe(url, era="modern").check
    assert (deep.outcome, deep.era, deep.protocol_version, deep.dual_era) == (
        "up",
        "modern",
        "2026-07-28",
        True,
    )
    assert (deep.tool_count, deep.prompt_count, deep.server_name, deep.findings) == (2, 1, "official", NOTES)
    assert (routine.outcome, routine.steps, routine.tool_hash) == ("up", ["tools/list"], deep.tool_hash)
    assert deep.sdk == routine.sdk == "python"


@pytest.mark.parametrize("modes", ["stateful sse", "stateful json", "stateless sse", "stateless json"])
def test_sdk_1_speaks_the_handshake(modes):
    with official("mcp-1", modes) as url:
        check, routine = probe(url, deep=True).check, probe(url, era="handshake").check
    assert check.sdk == routine.sdk == "python"
    assert (check.outcome, check.era, check.protocol_version) == ("up", "handshake", "2025-11-25")
    assert (check.tool_count, check.prompt_count, check.dual_era, check.findings) == (2, 1, False, NOTES)
    assert (check.session_issued, check.framing) == ("stateful" in modes, modes.split()[1])
    assert ("delete" in check.steps) == check.session_issued


@pytest.mark.parametrize("sdk", ["mcp-1", "mcp-2"])
def test_http_sse(sdk):
    with official(sdk, "http+sse") as url:
        checks = [probe(url, deep=True).check, probe(url, era="sse").check]
    for check in checks:
        assert check.sdk == "python"
        assert (check.outcome, check.era, check.protocol_version, check.tool_count) == (
            "up",
            "sse",
            "2025-11-25",
            2,
        )


@pytest.mark.parametrize(("sdk", "modes"), [("mcp-1.9.3", "stateless"), ("mcp-1.9.4", "stateful")])
def test_fragile_releases_still_work_after_ten_checks(sdk, modes):
    with official(sdk, modes) as url:
        results = [probe(url, deep=True) for _ in range(6)] + [probe(url, era="handshake") for _ in range(5)]
    for result in results:
        check = result.check
        assert (check.outcome, check.era, check.protocol_version, check.tool_count) == (
            "up",
            "handshake",
            "2025-03-26",
            2,
        )
        assert result.seen.leaves_session == (modes == "stateful")
        assert check.sdk == "python"
