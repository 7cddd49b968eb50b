import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import AsyncMock

import psutil
import pytest
from click.testing import CliRunner

from muster.check.stdio import faults, process
from muster.cli import main
from tests.workers.probe.mcp.test_official_sdks import PINS, node_script, python_of

pytestmark = pytest.mark.service

PLAIN = [sys.executable, "-IS", str(Path(__file__).with_name("stdio_server.py"))]
KEY = "hunter2hunter2"
TYPESCRIPT = """
const { McpServer } = await import("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = await import("@modelcontextprotocol/sdk/server/stdio.js");
const server = new McpServer({ name: "official", version: "1" });
server.registerTool("greet", { description: "Greet." }, () => ({ content: [] }));
await server.connect(new StdioServerTransport());
"""


def run(words, *options):
    return CliRunner().invoke(main, ["check", *options, "--", *map(str, words)], catch_exceptions=False)


def report(words, *options):
    done = run(words, "--json", *options)
    fields = json.loads(done.stdout)
    assert done.exit_code == fields["exit_code"]
    return fields


def places(found, code):
    (finding,) = (each for each in found["review"] if each["code"] == code)
    return [place["detail"] for place in finding["places"]]


@pytest.fixture
def no_desktop_run(monkeypatch):
    """An SDK is slow to start."""
    monkeypatch.setattr("muster.check.stdio.examining._in_desktop_app", AsyncMock(return_value=[]))


def test_the_python_sdk_speaks_both_eras_and_is_used(no_desktop_run):
    options = ("--call", "count", "--arguments", '{"to": 2}', "--exercise")
    found = report([python_of("mcp-2"), PINS / "workshop.py"], *options)
    assert (found["outcome"], found["era"], found["dual_era"], found["exit_code"]) == (
        "up",
        "modern",
        True,
        0,
    )
    assert (found["call"]["seen"], len(found["call"]["progress"])) == ("the result fits the output schema", 2)
    assert [trial["result"] for trial in found["exercise"]] == ["pass", "pass", "pass", "skipped"]


def test_the_typescript_sdk_1_speaks_the_handshake(no_desktop_run, monkeypatch):
    monkeypatch.chdir(node_script("server.js")[1].parent)
    found = report(["node", "--input-type=module", "-e", TYPESCRIPT], "--call", "greet")
    assert (found["era"], found["dual_era"], found["tool_count"]) == ("handshake", False, 1)
    assert (found["call"]["result"], found["exit_code"]) == ("pass", 0)
    assert found["findings"] == []


@pytest.mark.parametrize(
    ("words", "reason", "detail"),
    [
        (["no-such-command"], "command_not_found", "No such file"),
        ([__file__], "cannot_start", "Permission denied"),
        (["sh", "-c", "echo It broke. >&2; exit 7"], "exited", "exit code 7"),
        ([*PLAIN, "key"], "missing_variable", "NOTES_API_KEY"),
        ([*PLAIN, "glued"], "stdout_noise", "runs into"),
        (["yes"], "stdout_noise", "20,000 lines"),
    ],
)
def test_a_fault_at_the_start_is_named(words, reason, detail):
    found = report(words)
    assert (found["outcome"], found["diagnosis"]["code"], found["exit_code"]) == ("down", reason, 1)
    assert detail in found["detail"]


def test_silence_is_named(monkeypatch):
    monkeypatch.setattr("workers.probe.steps.clock.Clock.held_up", False)
    assert report([*PLAIN, "mute"], "--check-timeout", "0.1")["reason"] == "no_answer"


@pytest.mark.parametrize(
    ("stderr", "exit_code", "code"),
    [
        ("Error: GITHUB_TOKEN environment variable is required", 1, "missing_variable"),
        ("Error: SET_ALREADY environment variable is invalid", 1, "exited"),
        ("Error [ERR_MODULE_NOT_FOUND]: missing package", 1, "exited"),
        ("ReferenceError: MAX_SIZE is not defined", 1, "exited"),
        ("Uvicorn running on http://127.0.0.1:8000", None, "serves_http"),
        ("Server running on stdio", None, "no_answer"),
    ],
)
def test_stderr_tells_faults_apart(stderr, exit_code, code):
    assert faults.fault_of("read_timeout", exit_code, [stderr], [], {"SET_ALREADY": "1"})[0] == code


def test_other_output_is_a_warning_and_is_escaped():
    done = run([*PLAIN, "banner"], "--strict")
    assert (done.exit_code, " is up" in done.stdout) == (1, True)
    assert "Starting \\x1b[31mnow" in done.stdout and '"level": "info"' in done.stdout


def test_what_only_the_shell_gives_is_noted_and_no_secret_is_shown(tmp_path, monkeypatch):
    (tmp_path / "my-python").symlink_to(os.path.realpath(sys.executable))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("NOTES_API_KEY", KEY)
    found = report(["my-python", *PLAIN[1:], "key", "--token", "hunter2b"], "--verbose")
    assert places(found, "not_on_desktop_path") == [str(tmp_path / "my-python")]
    assert places(found, "needs_shell_environment") == ["NOTES_API_KEY"]
    assert "needs_working_folder" not in found["findings"]
    assert found["process"]["stderr"] == ["using masked"] and "hunter2" not in json.dumps(found)


@pytest.mark.parametrize("mode", [[], ["key"]])
def test_a_server_that_needs_this_folder_is_noted(tmp_path, monkeypatch, mode):
    (tmp_path / "server.py").symlink_to(PLAIN[-1])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTES_API_KEY", KEY)
    found = report([*PLAIN[:-1], "server.py", *mode])
    levels = {each["code"]: each["level"] for each in found["review"] if each["code"].startswith("needs_")}
    expected = ["needs_working_folder", *["needs_shell_environment"] * len(mode)]
    assert (found["outcome"], levels) == ("up", dict.fromkeys(expected, "note"))
    assert "can't open file" in places(found, "needs_working_folder")[0]


def test_a_crash_in_a_call_shows_stderr():
    done = run(PLAIN, "--call", "a")
    assert done.exit_code == 1 and "It broke in the call." in done.stdout


def test_no_process_is_left_behind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("muster.check.stdio.examining._DESKTOP_FOLDER", str(tmp_path))
    monkeypatch.setattr(process, "_GRACE_SECONDS", 0.2)
    before = set(psutil.Process().children())
    assert report([*PLAIN, "daemon", "stubborn"])["outcome"] == "up"
    pids = [int(pid) for pid in Path("pids").read_text().split()]
    assert len(pids) == 4 and not any(map(psutil.pid_exists, pids))
    assert set(psutil.Process().children()) <= before


def test_sigterm_ends_the_server_too(tmp_path):
    command = [sys.executable, "-m", "muster", "check", "--", *PLAIN, "daemon", "mute"]
    noted, environment = tmp_path / "pids", os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as check:
        while check.poll() is None and not (noted.exists() and len(noted.read_text().split()) == 2):
            time.sleep(0.02)
        family = psutil.Process(check.pid).children(recursive=True)
        check.send_signal(signal.SIGTERM)
    assert len(family) >= 3 and not any(member.is_running() for member in family)


def test_the_page_lists_each_fault():
    page = (Path(__file__).parents[3] / "docs/reference/check.md").read_text(encoding="utf-8")
    assert [code for code in faults.FAULTS if f"| `{code}`" not in page] == []
