import json

import pytest

from tests.muster.check.running import report, run
from tests.muster.check.test_stdio import PLAIN
from tests.workers.probe.servers import modern
from tests.workers.probe.wire import reply, serving

KEY = "hunter2hunter2"


@pytest.fixture(scope="module")
def url():
    def answer(request):
        if request.path == "/mcp" or request.headers["Authorization"] == f"Bearer {KEY}":
            return modern()(request)
        return reply(status=401 if request.path == "/locked" else 404)

    with serving(answer) as server:
        yield server.origin


@pytest.fixture
def config(tmp_path):
    def write(**servers):
        (path := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        return str(path)

    return write


def test_each_server_of_a_config_gets_a_line(url, config, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    path = config(
        good={"url": f"{url}/locked", "headers": {"Authorization": "Bearer ${MY_KEY}"}},
        stale={"url": f"{url}/locked", "headers": {"Authorization": "Bearer hunter2old"}},
        unset={"url": f"{url}/locked", "headers": {"Authorization": "Bearer ${NO_KEY}"}},
        exposed={"url": url + "/${MY_KEY}/mcp"},
        off={"url": f"{url}/mcp", "disabled": True},
    )
    done = run(path)
    marks = [line.split()[:2] for line in done.stdout.splitlines()[1:]]
    assert marks == [["ok", "good"], ["FAIL", "stale"], ["FAIL", "unset"], ["FAIL", "exposed"], ["-", "off"]]
    assert done.exit_code == 1 and "NO_KEY" in done.stdout and "hunter2" not in done.output
    assert report(path, "--server", "good")["tool_count"] == 3
    stale = report(path, "--server", "stale")
    assert (stale["outcome"], stale["reason"], stale["exit_code"]) == ("degraded", "credentials_refused", 1)


def test_a_header_is_sent_beside_the_health_check_of_a_row(url, tmp_path):
    (path := tmp_path / "servers.csv").write_text(f"name,url,health_tool\nnotes,{url}/locked,a\n")
    assert report(str(path), "--server", "notes", "-H", f"Authorization: Bearer {KEY}")["tool_count"] == 3


def test_a_row_logs_in_with_its_oauth_client_and_runs_its_health_check(url, tmp_path):
    with serving(lambda _: reply({"access_token": KEY})) as issuer:
        (path := tmp_path / "servers.csv").write_text(
            "url,oauth_client_id,oauth_client_secret,oauth_token_url,health_tool\n"
            f"{url}/locked,me,hunter2b,{issuer.origin}/token,\n{url}/mcp,,,,a\n"
        )
        found = report(str(path))
    assert [row["reason"] for row in found["servers"]] == ["", "health_call_failed"]
    assert "hunter2" not in json.dumps(found)


def test_a_list_fails_if_any_of_it_does(url, tmp_path):
    (path := tmp_path / "urls.txt").write_text(f"{url}/mcp\n{url}/locked\n")
    assert run(str(path)).exit_code == 0
    path.write_text(f"{url}/mcp\n{url}/gone\n")
    found = report(str(path))
    assert ([row["outcome"] for row in found["servers"]], found["exit_code"]) == (["up", "down"], 1)


@pytest.mark.service
def test_commands_run_only_with_the_flag(config, tmp_path):
    path = config(
        marker={"command": "touch", "args": ["ran"], "cwd": str(tmp_path)},
        notes={"command": PLAIN[0], "args": [*PLAIN[1:], "key"], "env": {"NOTES_API_KEY": KEY}},
    )
    assert (run(path).exit_code, run(path, "--server", "marker").exit_code) == (3, 2)
    assert not (tmp_path / "ran").exists()
    found = report(path, "--run-commands")
    assert [row["outcome"] for row in found["servers"]] == ["down", "up"]
    assert (tmp_path / "ran").exists() and KEY not in json.dumps(found)


def test_a_header_never_goes_to_a_whole_file(url, config):
    assert run(config(a={"url": f"{url}/mcp"}), "-H", f"X-Key: {KEY}").exit_code == 2


def test_a_429_spares_the_rest_of_that_provider(config):
    with serving(lambda _: reply(status=429)) as server:
        found = report(config(a={"url": f"{server.origin}/a"}, b={"url": f"{server.origin}/b"}))
    assert (found["exit_code"], {request.path for request in server.requests}) == (3, {"/a"})


def test_a_rows_token_serves_conformance_and_its_tool_is_called_once(tmp_path):
    def answer(request):
        return modern()(request) if request.headers["Authorization"] == f"Bearer {KEY}" else reply(status=401)

    with serving(answer) as server, serving(lambda _: reply({"access_token": KEY})) as issuer:
        (path := tmp_path / "servers.csv").write_text(
            "name,url,oauth_client_id,oauth_client_secret,oauth_token_url,health_tool\n"
            f"notes,{server.url},me,hunter2b,{issuer.origin}/token,a\n"
        )
        found = report(str(path), "--server", "notes", "--call", "a", "--conformance")
    assert found["call"] and sum(one.headers["Mcp-Method"] == "tools/call" for one in server.requests) == 1
    assert "pass" in {rule["result"] for rule in found["conformance"]}
