"""Runs the commands of four how-to pages against servers on loopback."""

import csv
import json
import re
import shutil
import threading
from base64 import b64encode

import pytest
import yaml
from werkzeug.serving import make_server

from analytics.report.figures import gather
from analytics.site.app import create_app
from analytics.site.cache import SiteCache
from muster.lab.listener import Lab
from muster.lab.servers import JSON_LABEL, Reply, reply_to
from muster_core.runtime.settings import Settings
from tests.analytics.events.conftest import receiver  # noqa: F401 (a fixture)
from tests.analytics.export.exported import export, fill
from tests.dispatcher.catalog.loopback_registry import row
from tests.docs.following import ROOT, Reader
from tests.muster.check.authorizing import authorizing
from tests.rig import left_behind, until
from tests.workers.probe.mcp.test_official_sdks import PINS, listening, python_of

pytestmark = pytest.mark.service


def json_reply(value):
    return Reply(200, json.dumps(value).encode(), JSON_LABEL)


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


def test_check_a_server(tmp_path):
    shutil.copy(ROOT / "tests/muster/check/stdio_server.py", tmp_path / "server.py")
    with (
        authorizing() as authority,
        listening([python_of("mcp-2"), PINS / "workshop.py"], [authority.issuer]) as origin,
    ):
        authority.tokens["paste-your-token-here"] = {"resource": f"{origin}/mcp", "scope": "notes"}
        variables = {
            "BROWSER": "curl -sL -o /dev/null --noproxy 127.0.0.1 %s",
            "MUSTER_ALLOW_NETWORKS": "127.0.0.0/8",
        }
        reader = Reader("check-a-server.md", tmp_path, {"https://mcp.example.com": origin}, **variables)

        assert "gated" in reader.follow("export MCP_URL")
        assert "wrong_path" in reader.follow("wrong-path", exit_code=1)
        behind_login = reader.follow("export MCP_TOKEN")
        assert "erase" in behind_login and "paste-your-token-here" not in behind_login
        assert "erase" in reader.follow("--login") and len(authority.used) == 1
        reader.follow("--call")
        assert "malformed_json" in reader.follow("--conformance")
        reader.follow("> baseline.json")
        saved = json.loads((tmp_path / "baseline.json").read_text())
        assert saved["tool_hash"] in behind_login

        (workflow,) = reader.blocks("yaml")
        in_ci = yaml.safe_load(workflow)["jobs"]["check-mcp"]["steps"][-1]["run"]
        reader.run(in_ci)
        reader.run(f"MCP_TOKEN=; {in_ci}", exit_code=2)
        saved["inventory"]["tools"].append({"name": "gone"})
        (tmp_path / "baseline.json").write_text(json.dumps(saved))
        printed = reader.run(f"MCP_TOKEN=paste-your-token-here; {in_ci}", exit_code=1)
        assert "The tool gone was removed." in printed and "<failure" in (tmp_path / "muster.xml").read_text()

    assert "2025-03-26" in reader.follow("server.py")
    assert reader.unread == []


OWN_HOSTS = "notes wiki billing search calendar files mail maps tasks tickets login www".split()  # noqa: SIM905
LOGINS = {
    "notes": ("authorization", "Bearer your-notes-token"),
    "wiki": ("x-api-key", "your-wiki-key"),
    "billing": ("authorization", "Bearer issued-token"),
    "login": ("authorization", f"Basic {b64encode(b'monitor:your-billing-secret').decode()}"),
}


def test_watch_your_servers(tmp_path, receiver):  # noqa: F811
    hosts = {f"127.0.0.{number}": name for number, name in enumerate(OWN_HOSTS, start=2)}
    calls = []

    def answer(request):
        name = hosts[request.host]
        if request.method == "GET":
            return Reply(200, b"User-agent: *\n") if request.target == "/robots.txt" else Reply(404)
        if name in LOGINS and LOGINS[name] not in request.headers.items():
            return reply_to("login", request.method, request.body)
        if name == "login":
            return json_reply({"access_token": "issued-token", "token_type": "Bearer", "expires_in": 3600})
        if b"tools/call" in request.body:
            call = json.loads(request.body)
            calls.append((name, call["params"]["name"], call["params"]["arguments"]["query"]))
            return json_reply({"jsonrpc": "2.0", "id": call["id"], "result": {"content": []}})
        return reply_to("stateless", request.method, request.body)

    def messages():
        return [f"{post['title']} {post['message']}" for post in receiver.posts]

    with Lab(answer, addresses=list(hosts)).listening() as lab:
        replacements = {
            f"https://{name}.example.com": f"http://{ip}:{lab.port}" for ip, name in hosts.items()
        }
        replacements |= {
            "slack://TOKEN": receiver.url.replace("http", "json"),
            "10.0.0.0/8": "127.0.0.0/8",
            "--every 30s": "--every 5s",
        }
        reader = Reader(
            "watch-your-servers.md", tmp_path, replacements, MUSTER_SITE_PORT="0", MUSTER_CONCURRENCY="1"
        )
        reader.follow("cat > servers.csv")
        reader.follow("cat > secrets.sh")
        assert len(re.findall(r"\bup\b", reader.follow("muster check"), re.IGNORECASE)) >= 10
        reader.follow("cat > muster.toml")
        with reader.leaving_running("muster watch"):
            passing = "muster sql --format CSV \"SELECT uniqExact(url) FROM verdicts WHERE verdict = 'pass'\""
            until(lambda: len(calls) > 1)
            until(lambda: reader.run(passing) == "10\n")
            reader.open_terminal()
            # A batch can wait too long for a moment on a busy machine.
            reader.repeat_until_it_succeeds("muster status")
            assert messages() == []

            reader.follow("NOTES_TOKEN=wrong")
            until(messages)
            reader.follow("muster targets add")
            until(lambda: len(messages()) > 1)

    outage, recovery = messages()
    assert (
        "Outage" in outage and "notes" in outage and "refused" in outage and "your-notes-token" not in outage
    )
    assert "Recover" in recovery and "notes" in recovery
    assert set(calls) == {("search", "search_notes", "ping")}
    (log,) = re.findall(r"`~/(\S+\.log)`", reader.text)
    assert (tmp_path / log).exists()
    assert reader.unread == [] and left_behind(tmp_path) == []


def test_measure_a_list(tmp_path):
    agents, checked = set(), set()

    def answer(request):
        if request.target.startswith("/v0.1/servers"):
            return json_reply({"servers": [row("test.example/listed", listed)]})
        agents.add(request.headers["user-agent"])
        if request.method == "POST":
            checked.add(f"http://{request.headers['host']}{request.target}")
        return None

    with Lab(answer, addresses=[f"127.0.0.{number}" for number in range(1, 6)]).listening() as lab:
        kinds = enumerate(["modern", "streaming", "login", "gone", "dual"], start=1)
        modern, shy, gated, gone, listed = (f"http://127.0.0.{n}:{lab.port}/{kind}" for n, kind in kinds)
        contact = f"http://127.0.0.1:{lab.port}/about"
        replacements = {
            "https://mcp.example.com/mcp": modern,
            "https://tools.example.net/mcp": shy,
            "https://accounts.example.org/mcp": gated,
            "https://old.example.org/mcp": gone,
            "https://example.org/about-this-study": contact,
            "scan registry": f"scan http://127.0.0.1:{lab.port}",
            "--round-seconds 1800": "--round-seconds 6",
        }
        settings = {
            "MUSTER_ALLOW_NETWORKS": "127.0.0.0/8",
            "MUSTER_SITE_PORT": "0",
            "MUSTER_CONCURRENCY": "1",
        }
        reader = Reader("measure-a-list.md", tmp_path, replacements, **settings)
        reader.follow("cat > muster.toml")
        reader.follow("cat > servers.txt")
        reader.follow("muster scan servers.txt")
        assert checked == {modern, shy, gated, gone}
        checked.clear()
        reader.follow("--sample")
        assert checked == {listed}
        checked.clear()
        with reader.leaving_running("muster up"):
            until(lambda: checked == {modern, shy, gated, gone})
            reader.open_terminal()
            assert "99.9" in reader.follow("muster report")
            uptimes = {one["url"]: float(one["uptime"]) for one in rows_of(reader.follow("muster sql"))}
            reader.follow("opt-out")
        reader.follow("muster export")

    assert uptimes == {modern: 1, shy: 1, gated: 1, gone: 0}
    assert agents and all(contact in agent for agent in agents)
    public = tmp_path / "study/public"
    day = public / json.loads((public / "latest.json").read_text())["path"]
    published = (day / "uptime.csv").read_text()
    report = (tmp_path / "study/report.md").read_text()
    assert len(rows_of(published)) == 4 and "CC-BY-4.0" in report
    assert [url for url in uptimes if url in published + report] == [], "Private addresses are withheld."
    assert reader.unread == [] and left_behind(tmp_path) == []


@pytest.fixture
def published_site(store, tmp_path):
    """The address of a real site that serves the export of two days."""
    fill(store)
    settings = Settings(home=tmp_path / "site")
    export(store, settings.export_folder)
    server = make_server("127.0.0.1", 0, create_app(settings, SiteCache(store)))
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()
    server.server_close()


def test_use_the_data(tmp_path, store, published_site):
    replacements = {"https://status.example.com": published_site}
    reader = Reader("use-the-data.md", tmp_path, replacements, MUSTER_CLICKHOUSE_URL=store.url)
    folder = tmp_path / "mcp-data"
    (latest,) = store.rows("SELECT day, method FROM analysed_days ORDER BY day DESC LIMIT 1")

    reader.follow("curl")
    bands = reader.follow("'bands.csv'")
    stored = store.rows("SELECT * FROM uptime_bands WHERE day = {day:Date}", day=latest["day"])
    assert stored
    for band in stored:
        assert re.search(
            rf"{re.escape(band['band'])}\W+{band['endpoints']}\W+{band['endpoint_total']}", bands
        )
    assert "2026-07-28" in reader.follow("'census.parquet'")
    reader.follow("'uptime.parquet'")
    uptimes = [float(one["uptime"]) for one in rows_of((folder / "least-reliable.csv").read_text())]
    assert uptimes == sorted(uptimes) and uptimes[0] < uptimes[-1] == 1

    citation = json.loads(reader.follow("jq"))
    assert [licence["name"] for licence in citation.pop("licences")] == ["CC-BY-4.0"]
    assert citation == {"citation": gather(store)["citation"]}

    from_the_store = rows_of(reader.follow("muster sql"))
    reader.follow("muster export")
    assert len(from_the_store) > 1 and rows_of((folder / "top-band.csv").read_text()) == from_the_store
    assert reader.unread == []
