"""Tests `muster exporter` over HTTP, as Prometheus and a person use it."""

import re
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest
import yaml

from muster.exporter.series import SERIES
from muster.exporter.service import time_limits
from muster.lab.listener import Lab
from muster.lab.servers import JSON_LABEL, KINDS, Reply
from tests.certificates import issue, presenting
from tests.deploy.deployment import get
from tests.deploy.test_alerting import running
from tests.muster.exporter.running import exporter, samples, scrape
from tests.rig import until

PAGE = (Path(__file__).parents[3] / "docs/how-to/probe-from-prometheus.md").read_text()
LOOPBACK = ("--allow-networks", "127.0.0.0/8,::1/128")
TIMEOUT = "X-Prometheus-Scrape-Timeout-Seconds"


@pytest.fixture(scope="module")
def client():
    with exporter(*LOOPBACK) as client:
        yield client


@pytest.mark.parametrize(
    ("kind", "success", "status"),
    [
        *((kind, 1, 200) for kind in ("modern", "dual", "session", "streaming", "sse")),
        *(("login", 1, 401), ("broken", 0, 200), ("page", 0, 200), ("gone", 0, 404), ("failing", 0, 503)),
    ],
)
def test_a_first_and_a_routine_scrape_tell_the_same(client, lab, kind, success, status):
    for target in (f"http://127.0.0.1:{lab.port}/{kind}", f"127.0.0.1:{lab.port}/{kind}"):
        found = scrape(client, target)
        assert (found["probe_success"], found["probe_http_status_code"]) == (success, status)
        assert found[f"muster_probe_outcome:{KINDS[kind].outcome}"] == 1
        assert any(name.startswith("muster_probe_reason:") for name in found) == (KINDS[kind].outcome != "up")
        assert found["probe_duration_seconds"] > 0 and found["probe_http_ssl"] == 0


def test_a_repeated_scrape_sends_one_request(client):
    requests = []
    with Lab(requests.append).listening() as lab:
        scrape(client, target := f"127.0.0.1:{lab.port}/modern/routine")
        assert len(requests) > 1
        requests.clear()
        assert scrape(client, target)["muster_probe_tools"] == 9 and len(requests) == 1


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/probe", 400, "Target parameter is missing"),
        ("/probe?module=a&target=", 400, "Target parameter is missing"),
        ("/probe?target=ftp://127.0.0.1/", 400, "must start with https://"),
        ("/probe?target=127.0.0.1:port", 400, "host or port"),
        ("/probe?target=127.0.0.1:1&hostname=a", 400, "hostname"),
        ("/-/healthy", 200, "Healthy"),
        ("/readyz", 200, "Healthy"),
        ("/metrics", 200, 'muster_exporter_scrapes_total{outcome="up"}'),
        ("/-/reload", 405, "POST"),
        ("/other", 404, "/probe?target=URL"),
    ],
)
def test_the_routes(client, path, status, words):
    reply = client.get(path)
    assert reply.status_code == status and words in reply.text


@pytest.mark.parametrize(
    ("sent", "statuses", "bodies"),
    [
        (b"hello there\r\n\r\n", [400], 0),
        (b"\x16\x03\x01\x02\x00\x01", [400], 0),
        (b"GET /healthz HTTP/1.0\n\n", [400], 0),
        (b"GET /".ljust(32 * 2**10 + 1, b"a"), [400], 0),
        (b"HEAD /healthz HTTP/1.1\r\nHost: a\r\n\r\nGET /healthz HTTP/1.0\r\n\r\n", [200, 200], 1),
        (
            b"PUT /a HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}GET /healthz HTTP/1.0\r\n\r\n",
            [404, 200],
            1,
        ),
    ],
    ids=["not HTTP", "TLS", "no CR", "too long", "HEAD", "a body"],
)
def test_each_request_of_a_connection_is_answered(client, sent, statuses, bodies):
    with socket.create_connection((client.base_url.host, client.base_url.port), 60) as connection:
        connection.sendall(sent)
        received = b"".join(iter(lambda: connection.recv(4096), b""))
    assert [*map(int, re.findall(rb"HTTP/1.1 (\d+)", received))] == statuses
    assert received.count(b"Healthy") == bodies


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_second_signal_does_not_wait_for_a_check(number):
    requests = []
    options = {"stderr": subprocess.PIPE, "exit_code": -number}
    with (
        Lab(requests.append).listening() as lab,
        exporter("--check-timeout", "100", *LOOPBACK, **options) as client,
        socket.create_connection((client.base_url.host, client.base_url.port)) as connection,
    ):
        connection.sendall(b"GET /probe?target=127.0.0.1:%d/hanging HTTP/1.0\r\n\r\n" % lab.port)
        until(lambda: requests)
        client.process.send_signal(number)
        assert "Ctrl-C again" in client.process.stderr.readline() and client.process.poll() is None
        client.process.send_signal(number)
        client.process.wait()


def test_a_name_gets_its_own_rows_login_and_another_origin_gets_none(tmp_path):
    sent, file = set(), tmp_path / "servers.csv"

    def answer(request):
        sent.add((request.target, request.headers.get("x-api-key")))
        if request.target == "/moved":
            return Reply(307, headers=f"Location: http://127.0.0.1:{other.port}/modern\r\n")
        return None

    def sent_for(target):
        sent.clear()
        scrape(client, target)
        return sent

    with Lab(answer).listening() as lab, Lab(answer).listening() as other:
        url = f"http://127.0.0.1:{lab.port}"
        file.write_text(
            f"name,url,headers\nred,{url}/modern,X-Api-Key: red\nblue,{url}/modern,X-Api-Key: blue\n"
            f"stranger,{url}/modern,\nmoved,{url}/moved,X-Api-Key: moved\n"
        )
        with exporter(file, *LOOPBACK) as client:
            keys = {"red": "red", "blue": "blue", "stranger": None, f"{url}/modern": "red"}
            for target, key in keys.items():
                assert sent_for(target) == {("/modern", key)}
            assert sent_for("moved") == {("/moved", "moved"), ("/modern", None)}


def test_the_scrape_timeout_limits_the_check(client):
    assert [time_limits(header, 20)[0] for header in (None, b"0", b"10", b"60", b"0.4")] == [
        20,
        20,
        9.5,
        20,
        0.2,
    ]
    assert 9.5 < time_limits(b"10", 20)[1] < 10
    for wrong in ("soon", "-1", "nan", "inf"):
        assert client.get("/probe?target=127.0.0.1:1", headers={TIMEOUT: wrong}).status_code == 400


def test_a_private_address_is_refused_and_not_blamed():
    requests = []
    with Lab(requests.append).listening() as lab, exporter() as client:
        found = scrape(client, f"127.0.0.1:{lab.port}/modern")
    assert found["muster_probe_reason:address_refused"] == found["muster_probe_outcome:unmeasured"] == 1
    assert "probe_success" not in found and requests == []


def test_only_the_files_own_servers_get_its_logins_and_the_process_stays_small(tmp_path):
    root = issue()
    issuer = issue(root, days=(-1, 30))
    (tmp_path / "ca.pem").write_bytes(root.pem)
    requests, file = [], tmp_path / "servers.csv"

    def answer(request):
        requests.append(request)
        if b"tools/call" in request.body:
            id = re.search(rb'"id": ?(\d+)', request.body)[1]
            return Reply(200, b'{"jsonrpc":"2.0","id":%s,"result":{"content":[]}}' % id, JSON_LABEL)
        return None

    def sent_for(target):
        requests.clear()
        assert scrape(client, target)["probe_success"] == 1
        return {each.headers.get("x-api-key") for each in requests}, b"tools/call" in requests[-1].body

    with Lab(answer, tls=presenting(issue(issuer, ["localhost"]), issuer)).listening() as lab:
        url = f"https://localhost:{lab.port}/modern/own"
        file.write_text(
            f"name,url,headers,health_tool,regions\nnotes,{url},X-Api-Key: first-key,list_notes,a\n"
        )
        with exporter(file, "--ca-file", tmp_path / "ca.pem", *LOOPBACK) as client:
            found = scrape(client, url)
            assert (
                found["probe_ssl_earliest_cert_expiry"] == issuer.certificate.not_valid_after_utc.timestamp()
            )
            assert found["probe_tls_version_info:TLS 1.3"] == found["probe_http_ssl"] == 1
            assert sent_for(url) == sent_for("notes") == ({"first-key"}, True)
            assert sent_for(f"{url}/other") == sent_for(f"{url}?a=b") == ({None}, False)
            # This leaves room for the 5,000 targets that the exporter remembers.
            assert psutil.Process(client.process.pid).memory_info().rss < 70e6

            file.write_text(f"url,headers\n{url},X-Api-Key: ${{NO_SUCH_VARIABLE}}\n")
            assert client.post("/-/reload").status_code == 500
            assert sent_for(url) == ({"first-key"}, True)
            file.write_text(
                f'{{"mcpServers": {{"a": {{"url": "{url}", "headers": {{"X-Api-Key": "second"}}}}}}}}'
            )
            client.process.send_signal(signal.SIGHUP)
            until(lambda: sent_for(url) == ({"second"}, False))
            assert client.post("/-/reload").status_code == 200


def test_a_wrong_row_or_a_taken_port_stops_the_start(muster, tmp_path, lab):
    (tmp_path / "a.csv").write_text("url,headers\nhttp://127.0.0.1:1/,X-Key: ${NO_SUCH_VARIABLE}\n")
    done = muster("exporter", "a.csv")
    assert done.returncode == 2 and "NO_SUCH_VARIABLE" in done.stderr
    done = muster("exporter", metrics_port=lab.port)
    assert done.returncode == 2 and f"Cannot listen on 127.0.0.1:{lab.port}" in done.stderr


def test_the_page_explains_each_series(client, lab):
    assert all(f"| `{name}` | {meaning}" in PAGE for name, meaning in SERIES.items())
    text = client.get("/probe", params={"target": f"localhost:{lab.port}/modern"}).text
    assert {name.partition(":")[0] for name in samples(text)} <= SERIES.keys()


def test_prometheus_alerts_with_the_pages_job_and_rules(client, lab, tmp_path):
    job, rules = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    (tmp_path / "mcp-alerts.yml").write_text(re.sub(r"for: \w+", "for: 0s", rules))
    config = yaml.safe_load(job.replace("127.0.0.1:9115", f"127.0.0.1:{client.base_url.port}"))
    up, down, wrong = (f"http://127.0.0.1:{lab.port}/{path}" for path in ("session", "gone", "{id}"))
    config["global"] = {"evaluation_interval": "1s"}
    config["scrape_configs"][0] |= {"scrape_interval": "2s", "scrape_timeout": "2s"}
    config["scrape_configs"][0]["static_configs"] = [{"targets": [up, down, wrong]}]
    with running("prometheus", tmp_path, config, f"--storage.tsdb.path={tmp_path / 'series'}") as port:

        def found(query):
            series = get(port, "/api/v1/query", query=query).json()["data"]["result"]
            return {(each["metric"]["instance"], each["metric"].get("alertname")) for each in series}

        until(lambda: found("probe_success == 1") == {(up, None)})
        until(lambda: found("ALERTS") == {(down, "McpServerDown"), (wrong, "McpServerNotMeasured")})
