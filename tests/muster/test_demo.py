import json
import shlex
import subprocess
from collections import Counter

import httpx

from muster.lab import history, script
from muster.lab.servers import KINDS
from muster.services import open_reader
from muster_core.settings import Settings
from tests.rig import processes_of

VERDICTS = {"up": "pass", "gated": "pass", "degraded": "fail", "down": "fail", "unmeasured": "unmeasured"}


def scripted_verdict(server, number, region):
    if (number, region) == (script.LOST_ROUND, script.LOST_REGION):
        return "unmeasured"
    if number in script.OUTAGE_ROUNDS and server.host.endswith(script.BIG_PROVIDER):
        return "fail"
    return VERDICTS[KINDS[server.kind].outcome]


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


def test_the_demo_s_figures_are_what_the_lab_was_scripted_to_do(muster, tmp_path):
    done = muster("demo")
    assert done.returncode == 0, done.stderr
    assert script.LOST_REGION in done.stdout and script.BIG_PROVIDER in done.stdout
    assert processes_of(tmp_path) == []
    assert not (tmp_path / "home" / "store").exists()

    with open_reader(Settings(home=tmp_path / "home" / "demo")) as store:
        by_name = {server.name: server for server in script.population()}
        servers = {url: by_name[name] for name, url in store.stream("SELECT listing, url FROM listings")}
        starts = [start for (start,) in store.stream("SELECT round FROM plans ORDER BY round")]
        assert (len(servers), len(starts)) == (200, script.ROUNDS)

        verdicts = {
            (url, start): scripted_verdict(servers[url], starts.index(start) + 1, region)
            for url, start, region in store.stream("SELECT url, round, region FROM planned_checks")
        }
        assert len(verdicts) == 200 * script.ROUNDS
        assert {(u, r): v for u, r, v in store.stream("SELECT url, round, verdict FROM verdicts")} == verdicts

        assert store.rows("SELECT round, region, cause FROM rounds WHERE discounted") == [
            {"round": starts[script.LOST_ROUND - 1], "region": script.LOST_REGION, "cause": "region"}
        ]

        today = {"day": starts[-1].date()}
        seen = {url: {verdicts[url, start] for start in starts} for url in servers}
        bands = Counter(
            "under-95" if "fail" in had else "99.9+" for had in seen.values() if had != {"unmeasured"}
        )
        query = "SELECT band, endpoints FROM uptime_bands WHERE day = {day:Date}"
        assert dict(store.stream(query, **today)) == {"95-99.9": 0, **bands}

        kinds = [KINDS[server.kind] for server in servers.values()]
        speaking = [kind for kind in kinds if kind.outcome in ("up", "degraded")]
        query = (
            "SELECT value, endpoints FROM census WHERE day = {day:Date}"
            " AND dimension = {of:String} AND endpoints > 0"
        )
        assert dict(store.stream(query, of="outcome", **today)) == Counter(kind.outcome for kind in kinds)
        assert dict(store.stream(query, of="era", **today)) == Counter(kind.era for kind in speaking)
        assert dict(store.stream(query, of="protocol_version", **today)) == Counter(
            kind.version for kind in speaking
        )

        recovered = {url for (url,) in store.stream("SELECT url FROM outages WHERE ended_at IS NOT NULL")}
        assert recovered == {url for url, had in seen.items() if {"pass", "fail"} <= had}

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
        discounted = [
            region for (region,) in store.stream("SELECT region FROM rounds WHERE discounted ORDER BY round")
        ]
        assert discounted == list(history.LOST_ROUNDS.values())
        incident = {"provider": script.BIG_PROVIDER, "failed_rounds": len(history.PROVIDER_OUTAGE)}
        assert store.rows("SELECT provider, failed_rounds FROM incidents") == [incident]
