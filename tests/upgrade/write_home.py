"""Has a checkout of a release write a small home, and packs it for the upgrade test. It needs faketime.

    python -m tests.upgrade.write_home CHECKOUT tests/upgrade/home-COMMIT.tar.xz

The home has three days of rounds, the first with its raw checks expired, and a last round in the spool.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from muster.local.redis import local_redis
from muster.local.shared_server import free_port
from tests.rig import until
from tests.upgrade.servers import PATH_TOKEN, REGISTERED, REGISTRY, URLS, WEBHOOK, Servers
from tests.wrong_clock import shifted

KEPT = ("store/data", "spool", "export", "catalog-snapshot.v1.json")
ANSWERS = ("checks", "listings", "decisions", "opt_outs", "uptime_daily")


class Release:
    def __init__(self, checkout, settings):
        self._checkout = checkout
        self.settings = settings
        self._shift = 0

    def travel(self, day):
        self._shift = round(datetime(2026, 12, day, 12, tzinfo=UTC).timestamp() - time.time())

    def start(self, *arguments, later=False, **settings):
        variables = {f"MUSTER_{key.upper()}": str(value) for key, value in (self.settings | settings).items()}
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "muster", *arguments],
            env=os.environ | variables | shifted(10 * 86_400 if later else self._shift, self._checkout),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, stdin="", exit_code=0, **settings):
        process = self.start(*arguments, **settings)
        said, _ = process.communicate(stdin)
        assert process.returncode == exit_code, arguments
        return said


def write(release, servers, home):
    names = {"path": f"notes-{PATH_TOKEN}", "matrix": "", "host": ""}
    rows = "".join(f"{names.get(name, name)},{url}\n" for name, url in URLS.items())
    release.travel(27)
    release.run("targets", "add", "-", REGISTRY, stdin=f"name,url\n{rows}")
    release.run("up", "--regions", "a,b", "--rounds", "2")

    release.travel(29)
    servers.wording = "Finds"
    release.run("targets", "opt-out", URLS["leaver"], "gone.test")
    release.run("targets", "remove", REGISTERED["test.removed/mcp"])
    release.run("export")
    release.run("analyze", retention_days=1, later=True)
    release.run("up", "--regions", "a,b", "--rounds", "2")
    last = release.run("sql", "SELECT max(round) FROM rounds", "--format", "TSV").strip()
    release.run("rounds", "discount", last, "--region", "a", "--reason", f"Our proxy broke {URLS['path']}")

    release.travel(30)
    release.run("up", "--regions", "a,b", "--rounds", "1")
    release.run("export")
    for view in ANSWERS:
        rows = release.run("sql", f"SELECT * FROM {view}", "--format", "JSONEachRow")
        (home / f"{view}.jsonl").write_text(rows)

    time.sleep(release.settings["round_seconds"])
    with local_redis(home / "other") as redis:
        away = {"redis_url": redis, "clickhouse_url": f"http://127.0.0.1:{free_port()}"}
        worker = release.start("worker", "--region", "a", **away)
        release.run("dispatcher", "--rounds", "1", **away)
        until(lambda: any(home.glob("spool/worker/raw_checks.*")))
        worker.terminate()
        worker.wait()


if __name__ == "__main__":
    servers = Servers()
    with tempfile.TemporaryDirectory() as folder, servers.running() as settings:
        home = Path(folder)
        with local_redis(home / "fleet") as redis:
            settings |= {
                "home": home,
                "redis_url": redis,
                "round_seconds": 8,
                "check_timeout": 3,
                "concurrency": 3,
            }
            settings |= {"webhook_url": WEBHOOK, "webhook_listings": f"dead,{URLS['matrix']}", "site_port": 0}
            write(Release(sys.argv[1], settings), servers, home)
        with tarfile.open(sys.argv[2], "w:xz") as archive:
            for name in (*KEPT, *(f"{view}.jsonl" for view in ANSWERS)):
                archive.add(home / name, name)
