import json
import subprocess
import sys

import pytest

from tests.workers.probe.servers import error, handshake, modern, welcome
from tests.workers.probe.wire import JSON, reply, serving


@pytest.mark.parametrize(
    ("answer", "outcome", "code"),
    [
        (modern(), "up", 0),
        (lambda _: reply(status=401), "gated", 0),
        (handshake(tools=reply(status=500)), "degraded", 1),
        (lambda _: reply(status=404), "down", 1),
        (lambda _: reply(status=429), "unmeasured", 3),
    ],
)
def test_the_exit_code_follows_the_outcome(muster, answer, outcome, code):
    with serving(answer) as server:
        done = muster("check", server.url, "--json")
    check = json.loads(done.stdout)
    assert (done.returncode, done.stderr, check["url"], check["outcome"], check["deep"]) == (
        code,
        "",
        server.url,
        outcome,
        True,
    )
    assert {"reason", "era", "protocol_version", "dual_era", "tool_count", "findings"} <= check.keys()


def test_a_bad_url_is_wrong_usage(muster):
    done = muster("check", "example.test/mcp?token=hunter2")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "Error: Cannot check that: the URL must start with https:// or http://.\n"


def test_it_explains_without_secrets_or_escape_sequences(muster, tmp_path):
    answer = handshake(
        initialize=welcome(serverInfo={"name": "\x1b]0;owned\x07\x9b2J", "version": "1"}),
        initialized=reply(b"null"),
        tools=error(-32603, 200, "No row hunter2\r\n"),
    )
    with serving(answer) as server:
        done = muster("check", f"{server.url}?token=hunter2")
    assert done.stdout.startswith(
        f"{server.url}?token=masked answers, but cannot be used (degraded, rpc_error)\n"
    )
    assert "No row masked\\r\\n" in done.stdout
    assert "note notification_not_202" in done.stdout
    assert done.stdout.replace("\n", "").isprintable()
    assert server.requests[0].path == "/mcp?token=hunter2"
    assert not (tmp_path / "home").exists()


def test_a_malformed_cookie_prints_no_traceback(muster):
    cookie = JSON | {"Set-Cookie": "a=1; Expires=Wed, 09 Foo 2041 10:18:14 GMT"}
    with serving(handshake(initialized=reply(status=202, headers=cookie))) as server:
        done = muster("check", server.url)
    assert (done.returncode, done.stderr) == (0, "")


def test_it_loads_no_heavy_library(tmp_path):
    with serving(modern()) as server:
        command = [
            sys.executable,
            "-X",
            "importtime",
            "-m",
            "muster",
            "--home",
            tmp_path,
            "check",
            server.url,
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "httpx" in loaded
    assert not loaded & {"clickhouse_connect", "celery", "redis", "authlib", "psutil", "dispatcher"}
