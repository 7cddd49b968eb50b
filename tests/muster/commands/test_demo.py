import json
import re
import shlex
import subprocess
from bisect import bisect
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import combinations_with_replacement

import httpx
import pytest

from muster.lab import history, script
from muster.lab.servers import KINDS
from muster.local.services import open_reader
from muster_core.runtime.settings import Settings
from tests.rig import left_behind

VERDICTS = {"up": "pass", "gated": "pass", "degraded": "fail", "down": "fail", "unmeasured": "unmeasured"}
SPEAKING = ("up", "degraded")
HOSTED = script.on_the_platform()


def scripted_result(server, region, looked_up_in, connected_in):
    """Of one check, whose name is looked up before its turn, and so perhaps in an earlier round."""
    if (looked_up_in, region) == (script.LOST_ROUND, script.LOST_REGION):
        return "fail"
    if connected_in in script.OUTAGE_ROUNDS and (
        server.host.endswith(script.BIG_PROVIDER) or server.host in HOSTED
    ):
        return "fail"
    return VERDICTS[KINDS[server.kind].outcome]


def counted_results(store, servers, starts):
    """Holds each check to the script at the time it ran, which on a busy machine may be a later round's."""
    lost, counted = (starts[script.LOST_ROUND - 1], script.LOST_REGION), defaultdict(set)
    # A check that the worker's load delayed has no time, and ended within the demo's timeout of 3 s.
    query = "SELECT url, round, region, checked_at, ifNull(total_ms, 3000), outcome, reason FROM checks"
    for url, start, region, at, ms, outcome, reason in store.stream(query):
        parts = range(bisect(starts, start), bisect(starts, at + timedelta(milliseconds=ms)) + 1)
        scripted = {
            scripted_result(servers[url], region, *pair) for pair in combinations_with_replacement(parts, 2)
        }
        assert reason == "probe_stalled" or VERDICTS[outcome] in scripted, (url, parts, region, reason)
        if (start, region) != lost:
            counted[url, start].add(VERDICTS[outcome])
    return counted


def served_by(command, *paths):
    with subprocess.Popen(shlex.split(command), stdout=subprocess.PIPE, text=True) as site:
        try:
            address = site.stdout.readline().split()[-1]
            return [
                httpx.get(address + path, trust_env=False, timeout=60).raise_for_status().text
                for path in paths
            ]
        finally:
            site.terminate()


def check_variety(store):
    """Each of these dimensions has two known values or more, and each view for research has rows."""
    query = """
        SELECT dimension FROM census WHERE day = (SELECT max(day) FROM analysed_days) AND value != 'unknown'
        GROUP BY dimension HAVING count() > 1
    """
    varied = {dimension for (dimension,) in store.stream(query)}
    assert {
        "platform",
        "sdk",
        "tls_version",
        "certificate_issuer",
        "ipv6",
        "http2",
        "identity_provider",
        "clients",
    } <= varied
    assert store.value("SELECT uniqExact(agrees) FROM transports") == 2
    assert store.value("SELECT uniqExact(alike_in) FROM clones") == 2
    assert store.value("SELECT count() FROM survival") > 3


def check_live_rounds(store):
    by_name = {server.name: server for server in script.population()}
    servers = {url: by_name[name] for name, url in store.stream("SELECT listing, url FROM listings")}
    starts = [start for (start,) in store.stream("SELECT round FROM plans ORDER BY round")]
    assert (len(servers), len(starts)) == (200, script.ROUNDS)

    counted = counted_results(store, servers, starts)
    verdicts = {(u, r): v for u, r, v in store.stream("SELECT url, round, verdict FROM verdicts")}
    assert verdicts == {
        (url, start): next((one for one in ("pass", "fail") if one in counted[url, start]), "unmeasured")
        for url in servers
        for start in starts
    }

    assert store.rows("SELECT round, region, cause FROM rounds WHERE discounted") == [
        {"round": starts[script.LOST_ROUND - 1], "region": script.LOST_REGION, "cause": "region"}
    ]

    # The cut costs no coverage: only a server that throttles us has no verdict, as in every round.
    assert {url: verdicts[url, starts[script.LOST_ROUND - 1]] for url in servers} == {
        url: VERDICTS[KINDS[server.kind].outcome] for url, server in servers.items()
    }

    first, last = script.OUTAGE_ROUNDS
    query = (
        "SELECT provider, platform, reason, providers, started_at, ended_at FROM incidents ORDER BY platform"
    )
    assert [tuple(row) for row in store.stream(query)] == [
        (script.BIG_PROVIDER, "", "", 1, starts[first - 1], starts[last]),
        ("", script.PLATFORM, "", script.PLATFORM_PROVIDERS, starts[first - 1], starts[last]),
    ]

    today = {"day": starts[-1].date()}
    had = {
        url: " ".join(verdicts[url, start] for start in starts).replace("unmeasured", "") for url in servers
    }
    bands = Counter("under-95" if "fail" in row else "99.9+" for row in had.values() if row.strip())
    query = "SELECT band, endpoints FROM uptime_bands WHERE day = {day:Date}"
    assert dict(store.stream(query, **today)) == {"95-99.9": 0, **bands}

    recovered = {url for (url,) in store.stream("SELECT url FROM outages WHERE ended_at IS NOT NULL")}
    assert recovered == {url for url, row in had.items() if re.search("fail +fail +pass", row)} != set()

    query = "SELECT * FROM census_endpoints WHERE day = {day:Date}"
    census = {row["url"]: row for row in store.rows(query, **today)}
    for url in servers:
        if counted[url, starts[-1]] != {VERDICTS[KINDS[servers[url].kind].outcome]}:
            continue  # its last check was stalled or dropped, so the census has an earlier one
        kind, seen = KINDS[servers[url].kind], census[url]
        assert seen["outcome"] == kind.outcome, url
        if kind.outcome in SPEAKING:
            assert (seen["era"], seen["protocol_version"]) == (kind.era, kind.version), url
    query = (
        "SELECT value, endpoints FROM census WHERE day = {day:Date}"
        " AND dimension = {of:String} AND endpoints > 0"
    )
    for dimension in ("outcome", "era", "protocol_version"):
        assert dict(store.stream(query, of=dimension, **today)) == Counter(
            row[dimension]
            for row in census.values()
            if dimension == "outcome" or row["last_answer"] in SPEAKING
        )


# The simulated days run at a low priority, so they wait for whatever else the machine does.
@pytest.mark.timeout(900)
def test_the_demo_s_figures_are_what_the_lab_was_scripted_to_do(muster, tmp_path):
    done = muster("demo")
    assert done.returncode == 0, done.stderr
    assert script.LOST_REGION in done.stdout and script.BIG_PROVIDER in done.stdout
    assert left_behind(tmp_path) == []
    assert not (tmp_path / "home" / "store").exists()
    with open_reader(Settings(home=tmp_path / "home" / "demo")) as store:
        check_live_rounds(store)
        check_variety(store)

    simulated, _, live = done.stdout.partition("LIVE ROUNDS")
    assert "SIMULATED HISTORY" in simulated and "simulated" not in live.lower()
    live_command, simulated_command = (line for line in done.stderr.splitlines() if " serve " in line)
    paths = ("", "status/server-1", "badge/server-1", "feed")
    assert not any("simulated" in page.lower() for page in served_by(live_command, *paths))
    assert all("simulated" in page.lower() for page in served_by(simulated_command, *paths))
    (package,) = (tmp_path / "home" / "demo" / "simulated" / "export").glob("days/*/r1/datapackage.json")
    assert "simulated" in json.loads(package.read_text())["title"]

    with open_reader(Settings(home=tmp_path / "home" / "demo" / "simulated")) as store:
        assert store.value("SELECT count() FROM analysed_days") >= history.DAYS
        check_variety(store)
        assert store.value("SELECT least(sum(born), sum(died), sum(delisted)) FROM births_and_deaths") > 0
        discounted = [
            region for (region,) in store.stream("SELECT region FROM rounds WHERE discounted ORDER BY round")
        ]
        assert discounted == list(history.LOST_ROUNDS.values())
        # Without workers nothing is measured. Else only the throttling servers lack a verdict.
        query = (
            "SELECT max(lacking) FROM (SELECT countIf(verdict = 'unmeasured') AS lacking FROM verdicts"
            " WHERE round IN (SELECT round FROM checks) GROUP BY round)"
        )
        assert store.value(query) == script.MIX["throttling"]
        incident = {"provider": script.BIG_PROVIDER, "failed_rounds": len(history.PROVIDER_OUTAGE)}
        assert store.rows("SELECT provider, failed_rounds FROM incidents") == [incident]
