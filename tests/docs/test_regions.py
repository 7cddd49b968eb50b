"""Follows docs/how-to/run-several-regions.md, with the centre and each region in a network namespace."""

import gzip
import json
import shutil
import signal
import subprocess
import threading
from contextlib import ExitStack

import pytest

from muster.lab.listener import Lab
from muster.lab.resolver import resolver
from muster.local.services import open_broker, open_store
from muster_core.runtime.settings import Settings
from tests.docs.following import Reader
from tests.namespaces import ROUTER, ROUTER_ADDRESS, Internet
from tests.rig import processes_of, until

REGIONS = {"eu-west", "us-east", "university"}
PUBLIC = [f"server-{number}.test" for number in range(6)]
KEYED, BROKEN = "keyed.test", "broken.test"
PACE = {"MUSTER_ROUND_SECONDS": "5", "MUSTER_CHECK_TIMEOUT": "4", "MUSTER_SITE_PORT": "0"}


class Machine(Reader):
    """The reader's terminal on one machine. All machines share one place in the page."""

    def __init__(self, internet, name, folder, first=None, **variables):
        self.internet, self.name, self.folder = internet, name, folder / name
        self.home, self.log = self.folder / ".local/share/muster", self.folder / "printed.log"
        self.folder.mkdir()
        known = dict.fromkeys([*PUBLIC, KEYED, BROKEN], ROUTER_ADDRESS)
        with internet.on(name):
            variables["MUSTER_DNS_SERVERS"] = internet.enter_context(resolver(known.get))
        examples = {
            "centre.example.com": internet.addresses["centre"],
            "https://example.com/muster": "http://127.0.0.1/who-we-are",
        }
        super().__init__("run-several-regions.md", self.folder, examples, MUSTER_CONCURRENCY="1", **variables)
        self.unread = first.unread if first else self.unread

    def start(self, words, token=""):
        """Run the page's next block, whose last command keeps running."""
        *setup, last = self._next_block(words).replace("TOKEN", token.strip()).splitlines()
        with self.log.open("w") as log:
            self.process = self._shell("\n".join([*setup, f"exec {last}"]), stdout=log, stderr=log)
        self.internet.callback(self._end)

    def _end(self):
        self.process.kill()
        self.process.wait()
        print(self.name, self.log.read_text(), sep="\n")  # pytest shows this when the test fails.

    def _shell(self, commands, **streams):
        with self.internet.on(self.name):
            return super()._shell(commands, **streams)


class Servers:
    """Notes which machine sends each request, and can cut a machine's link in the middle of a check."""

    def __init__(self, internet):
        self.internet, self.visits, self.agents = internet, set(), set()
        self.to_cut, self.has_cut = None, threading.Event()
        with internet.on(ROUTER):
            self.lab = internet.enter_context(Lab(self._visited, addresses=[ROUTER_ADDRESS]).listening())

    def as_list(self):
        paths = dict.fromkeys(PUBLIC, "modern/mcp")
        paths |= {KEYED: "modern/mcp?token=s3cr3tT0k3nOfTheOperator", BROKEN: "gone/mcp"}
        return "".join(f"http://{host}:{self.lab.port}/{path}\n" for host, path in paths.items())

    def _visited(self, request):
        address, _ = self.lab.streams[request.connection].get_extra_info("peername")
        (machine,) = (name for name, its in self.internet.addresses.items() if its == address)
        self.visits.add((machine, request.host))
        self.agents.add(request.headers["user-agent"])
        if machine == self.to_cut and request.method == "POST" and request.host in PUBLIC:
            self.to_cut = None
            self.internet.set_link(machine, "down")
            self.has_cut.set()


def wait_for_passes(store, regions):
    """Return the latest round, after waiting until each region has passed a server in a later round."""
    last = store.value("SELECT toUInt32(max(round)) FROM plans")
    query = "SELECT groupUniqArray(region) FROM checks WHERE outcome = 'up' AND round > {last:UInt32}"
    until(lambda: regions <= {*store.value(query, last=last)}, 180, every=0.5)
    return last


def cut_a_link(servers, store, region):
    """The check that was under way fails through our own fault, and its row waits until the link is back."""

    def spooled():
        files = (region.home / "spool" / f"worker-{region.name}").glob("raw_checks.*.gz")
        return [
            json.loads(line)["row"]
            for file in files
            for line in gzip.decompress(file.read_bytes()).splitlines()
        ]

    def stored(row):
        query = """
        SELECT count() FROM checks WHERE url = {url:String} AND region = {region:String}
            AND attempt = {attempt:UInt8} AND round = parseDateTimeBestEffort({round:String})
        """
        return store.value(query, **{name: row[name] for name in ("url", "region", "attempt", "round")})

    servers.to_cut = region.name
    until(servers.has_cut.is_set, 180)
    failed = until(
        lambda: [row for row in spooled() if row["outcome"] == "down" and BROKEN not in row["url"]]
    )
    wait_for_passes(store, REGIONS - {region.name})
    assert not any(map(stored, failed))
    servers.internet.set_link(region.name, "up")
    until(lambda: all(map(stored, failed)), 180, every=0.5)
    wait_for_passes(store, REGIONS)
    assert not list(region.home.glob("spool/*/set-aside/*"))


def restart_redis_empty(centre, store, broker):
    broker.redis.set("before", "the restart")
    (redis,) = (one for one in processes_of(centre.home / "redis") if one.name() == "redis-server")
    redis.kill()
    until(lambda: not redis.is_running())
    wait_for_passes(store, REGIONS)
    assert broker.redis.get("before") is None


@pytest.mark.service
@pytest.mark.timeout(900)
def test_three_regions_join_and_outlast_a_cut_link_an_empty_redis_and_a_revocation(tmp_path):
    with Internet() as internet, ExitStack() as at_centre:
        internet.connect("centre", *sorted(REGIONS))
        servers = Servers(internet)
        centre = Machine(internet, "centre", tmp_path, **PACE)
        west, east, partner = (
            Machine(internet, name, tmp_path, centre) for name in ("eu-west", "us-east", "university")
        )

        (centre.folder / "servers.txt").write_text(servers.as_list())
        centre.start("muster up")
        until(lambda: "Regions can join at port 8760" in centre.log.read_text(), 180)
        west.start("--join TOKEN", centre.follow("add eu-west"))
        east.start("MUSTER_JOIN", centre.follow("add us-east"))
        centre.follow("--partner")
        shutil.copy(centre.folder / "university.token", partner.folder)
        partner.start("--join university.token")

        at_centre.enter_context(internet.on("centre"))
        store = at_centre.enter_context(open_store(Settings(home=centre.home)))
        broker = at_centre.enter_context(open_broker(Settings(home=centre.home)))
        wait_for_passes(store, REGIONS)
        (table,), look = centre.blocks("text"), centre.unread.pop(0)
        until(lambda: centre.run(look).split() == table.split(), 180)
        listening = subprocess.check_output(["ss", "-Hltn"], text=True).splitlines()
        beyond_loopback = {at for line in listening if not (at := line.split()[3]).startswith("127.")}
        assert beyond_loopback == {f"{internet.addresses['centre']}:8760"}

        cut_a_link(servers, store, west)
        restart_redis_empty(centre, store, broker)

        centre.follow("revoke us-east")
        assert east.process.wait(60) == 1
        assert "has revoked this token of region us-east" in east.log.read_text().splitlines()[-1]
        last = wait_for_passes(store, REGIONS - {"us-east"})
        late = "SELECT count() FROM checks WHERE region = 'us-east' AND round > {last:UInt32}"
        assert store.value(late, last=last) == 0
        assert "us-east" not in centre.run(look)
        assert centre.unread == []

        assert (west.process.poll(), partner.process.poll()) == (None, None)
        centre.process.send_signal(signal.SIGINT)
        assert centre.process.wait(120) == 0
        assert "was started again" not in centre.log.read_text()
        hosts = "SELECT groupUniqArray(domain(url)) FROM verdicts WHERE verdict = {verdict:String}"
        assert store.value(hosts, verdict="fail") == [BROKEN]
        assert {*store.value(hosts, verdict="pass")} == {*PUBLIC, KEYED}
        assert ("university", KEYED) not in servers.visits
        assert all("/who-we-are" in agent for agent in servers.agents)
