"""Has a checkout of release 0.2.2 write a small home, and packs it for the upgrade test. It needs faketime.

    python -m tests.upgrade.write_home_0_2_2 CHECKOUT tests/upgrade/home-17653ec.tar.xz

The home has one day of rounds, with an outage that ended and one that goes on, a tool change, a discounted
round, logins, a client's config, an opt-out, a recheck and an accepted submission.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

import httpx

from muster.local.clickhouse import embedded_store
from muster.local.redis import local_redis
from muster.local.shared_server import free_port
from muster_core.store.client import Store
from tests.rig import until
from tests.upgrade.servers_0_2_2 import CONFIG, SUBMITTED, TABLE, URLS, Servers
from tests.upgrade.write_home import KEPT, Release

ANSWERS = ("checks", "listings", "decisions", "opt_outs", "uptime_daily", "outages", "rechecks")
REGIONS = ("--regions", "a,b")


def write(release, servers, home):
    (home / "servers.csv").write_text(TABLE)
    (home / ".mcp.json").write_text(CONFIG)
    servers.flaky_is_down, servers.wording = True, "Lists"
    release.run("up", str(home / "servers.csv"), str(home / ".mcp.json"), *REGIONS, "--rounds", "3")
    servers.flaky_is_down, servers.wording = False, "Finds"
    release.run("up", *REGIONS, "--rounds", "2")
    last = release.run("sql", "SELECT max(round) FROM rounds", "--format", "TSV").strip()
    release.run("rounds", "discount", last, "--region", "a", "--reason", "Our proxy broke")

    release.run("targets", "opt-out", URLS["leaver"])
    recheck_and_submit(release)
    release.run("submissions", "accept", SUBMITTED)
    release.run("up", *REGIONS, "--rounds", "1")
    release.run("export")
    for view in ANSWERS:
        final = " FINAL" * (view == "rechecks")
        rows = release.run("sql", f"SELECT * FROM {view}{final}", "--format", "JSONEachRow")
        (home / f"{view}.jsonl").write_text(rows)

    # ClickHouse would delete the rechecks after a week by the true clock, and the test must outlive that.
    with embedded_store(home) as urls, Store(urls.write) as store:
        store.execute("ALTER TABLE rechecks REMOVE TTL")


def recheck_and_submit(release):
    port = free_port()
    fleet = release.start("up", *REGIONS, site_port=port)
    try:
        transport = httpx.HTTPTransport(retries=8)
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}/api/v1", transport=transport, timeout=60
        ) as site:
            check = answer_to(site, "/checks", url=SUBMITTED)
            answer_to(site, "/submissions", check=check["id"], name="Submitted")
        release.run("recheck", URLS["shown"], exit_code=1)
    finally:
        fleet.terminate()
        fleet.communicate()


def answer_to(site, path, **body):
    filed = site.post(path, json=body).raise_for_status()
    place = filed.url.join(filed.headers["location"])
    until(lambda: site.get(place).status_code != 202)
    return site.get(place).raise_for_status().json()


if __name__ == "__main__":
    servers = Servers()
    with tempfile.TemporaryDirectory() as folder, servers.running() as settings:
        home = Path(folder)
        settings |= {"home": home, "round_seconds": 15, "check_timeout": 5, "concurrency": 2}
        # Redis does not start under faketime, so it runs apart from the release.
        with local_redis(home / "fleet") as redis:
            write(Release(sys.argv[1], settings | {"redis_url": redis}), servers, home)
        print(*(f"{event['event']} {event['url']}" for event in servers.events), sep="\n")
        with tarfile.open(sys.argv[2], "w:xz") as archive:
            for name in (*KEPT, *(f"{view}.jsonl" for view in ANSWERS)):
                archive.add(home / name, name)
