import json
from concurrent.futures import ThreadPoolExecutor

from muster.lab.resolver import resolver
from muster.lab.servers import Reply
from tests.rig import left_behind


def test_a_scan_needs_no_redis_confirms_failures_and_schedules_nothing(
    muster, tmp_path, servers, on_loopback, monkeypatch
):
    monkeypatch.setenv("PATH", "")
    done = muster("scan", servers, "--json", **on_loopback)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)
    assert "Expect about" in done.stderr and "4/4" in done.stderr and "/gone" in done.stderr
    assert left_behind(tmp_path) == []
    checks = muster("sql", "SELECT path(url), attempt, outcome FROM checks ORDER BY ALL").stdout
    assert checks.splitlines()[1:] == [
        "/gone\t1\tdown",
        "/gone\t2\tdown",
        "/login\t1\tgated",
        "/modern\t1\tup",
        "/session\t1\tup",
    ]
    assert json.loads(muster("targets", "list", "--json").stdout) == []


def test_a_sample_checks_only_so_many_in_any_store(muster, store, servers, on_loopback, tmp_path):
    assert muster("scan", servers, "--sample", 2, clickhouse_url=store.url, **on_loopback).returncode == 0
    assert store.value("SELECT count() FROM verdicts") == 2
    assert not (tmp_path / "home" / "store").exists()


def test_a_scan_keeps_the_host_rate(muster, store, servers, on_loopback):
    muster("scan", servers, clickhouse_url=store.url, **on_loopback | {"host_rate": 1})
    query = "SELECT count(), dateDiff('millisecond', min(checked_at), max(checked_at)) FROM checks"
    ((checks, milliseconds),) = store.stream(query)
    assert checks == 5 and milliseconds > 3300


def test_a_scan_checks_every_name_on_a_crowded_address_at_the_rate_that_it_states(
    muster, store, lab, on_loopback
):
    urls = "\n".join(f"http://tenant-{n}.farm.test:{lab.port}/modern" for n in range(120))
    with resolver() as dns:
        settings = on_loopback | {"host_rate": 2, "dns_servers": dns, "clickhouse_url": store.url}
        said = muster("scan", "-", stdin=urls, **settings).stderr
    assert "2 a second per host and 20 per address" in said and "0:00:08 if they all share" in said
    query = "SELECT count(), dateDiff('millisecond', min(checked_at), max(checked_at)) FROM checks"
    ((checks, milliseconds),) = store.stream(query)
    assert checks == 120 and milliseconds > 5300


def test_a_scan_obeys_robots_txt(muster, store, lab, servers, on_loopback):
    requests = []
    lab.intercept = lambda request: (
        requests.append(request.target) or Reply(200, b"User-agent: MusterProbe\nDisallow: /")
    )
    done = muster("scan", servers, clickhouse_url=store.url, **on_loopback | {"host_rate": 1})
    assert requests == ["/robots.txt"]
    assert "4 not checked" in done.stderr
    assert store.value("SELECT count() FROM opted_out_urls") == 4


def test_two_scans_at_once_are_two_rounds(muster, store, servers, on_loopback):
    with ThreadPoolExecutor() as pool:
        scans = [pool.submit(muster, "scan", servers, clickhouse_url=store.url, **on_loopback) for _ in "ab"]
    assert all("4 endpoints: 2 up, 1 needing a login, 1 down" in scan.result().stderr for scan in scans)
    assert store.value("SELECT count() FROM plans") == 2


def test_a_scan_says_why_it_waits(muster, store, lab, on_loopback):
    done = muster(
        "scan", "-", stdin=f"http://127.0.0.1:{lab.port}/throttling", clickhouse_url=store.url, **on_loopback
    )
    assert "127.0.0.1 answered 429" in done.stderr
