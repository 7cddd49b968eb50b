"""`muster watch` tells of changes in the terminal, and agrees with the status, the metrics and the badge."""

import json
import re
import signal

import httpx

from muster.lab.listener import Lab
from muster.lab.servers import Reply
from tests.muster.commands.test_up import PASSED, started
from tests.rig import left_behind, until


class Terminal:
    """Reads what a running command prints."""

    def __init__(self, process):
        self._process, self.text = process, ""

    def wait_for(self, pattern):
        while not (found := re.search(pattern, self.text)):
            line = self._process.stderr.readline()
            assert line, self.text
            self.text += line
            print(line, end="")
        return found


def test_changes_are_told_once_and_an_edit_is_picked_up(muster, tmp_path, on_loopback):
    broken = set()

    def answer(request):
        if request.target == "/robots.txt":
            return Reply(200, b"User-agent: MusterProbe\nDisallow: /dual\n")
        return Reply(500) if request.target in broken else None

    def save(**kinds):
        servers = {name: {"url": f"http://127.0.0.1:{lab.port}/{kind}"} for name, kind in kinds.items()}
        (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": servers | {"git": {"command": "git"}}}))

    def metrics():
        [path] = (tmp_path / "home/metrics").glob("analytics*")
        address = json.loads(path.read_text())[0]["targets"][0]
        served = httpx.get(f"http://{address}/metrics", trust_env=False).text
        return dict(re.findall(r'muster_endpoint_up\{listing="(\w+)".*\} (\d)', served))

    # A short timeout would let a busy machine cause a second outage.
    settings = on_loopback | {"round_seconds": 60, "check_timeout": 30, "site_port": 0}
    with Lab(answer).listening() as lab:
        save(notes="modern", wiki="login")
        with started(tmp_path, settings, "watch", ".mcp.json", "--every", "5s") as watch:
            terminal = Terminal(watch)
            site = terminal.wait_for(r"status pages are at (\S+)")[1].rstrip("/")
            terminal.wait_for("Working: .*notes")
            save(notes="modern", wiki="login", shy="dual")
            broken.add("/modern")
            terminal.wait_for("Outage: notes. Failing since")
            until(lambda: metrics() == {"notes": "0", "wiki": "1"})
            until(lambda: "down" in httpx.get(f"{site}/badge/notes", trust_env=False).text.lower())
            broken.clear()
            terminal.wait_for("Recovery: notes. The outage lasted")
            terminal.wait_for("shy is not checked, because its robots.txt forbids")
            until(lambda: muster("status").stdout.startswith("Healthy.\nWatching 2 servers every 5 seconds."))
            watch.send_signal(signal.SIGINT)
            told = terminal.text + watch.stderr.read()
            assert watch.wait() == 0

    assert "only printed here" in told and "server git: skipped" in told
    assert [told.count(word) for word in ("Outage:", "Recovery:", "robots.txt", "Round ")] == [1, 1, 1, 0]
    still_open = muster("sql", "SELECT count() FROM plans WHERE closes_at > now64()", "--format", "CSV")
    assert still_open.stdout == "0\n" and left_behind(tmp_path) == []


def test_a_limited_number_of_rounds_checks_watched_servers_too(muster, tmp_path, lab, on_loopback):
    (tmp_path / "own.csv").write_text(f"url,every\nhttp://127.0.0.1:{lab.port}/modern,1h\n")
    done = muster("up", "own.csv", "--rounds", 1, **on_loopback)
    assert done.returncode == 0, done.stderr
    assert muster("sql", PASSED, "--format", "CSV").stdout == "1,0\n"
