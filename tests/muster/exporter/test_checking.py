"""Tests when a scrape gets a new check, on a clock that only the test moves."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from muster.exporter import checking, pacing
from muster.exporter.checking import REPEAT_SECONDS, SPARE_SECONDS, Checker
from muster.exporter.own_list import OwnList
from muster.lab.listener import Lab
from muster.lab.servers import JSON_LABEL, Reply, reply_to
from muster_core.catalog.endpoint import host_of
from muster_core.runtime.settings import Settings
from tests.muster.exporter.running import samples
from workers.probe import Prober


class Rig:
    def __init__(self):
        self.now, self.requests, self.reply = 1000.0, [], lambda _: None

    def intercept(self, request):
        self.requests.append(request)
        return self.reply(request)

    def run(self, scenario, file=None, **given):
        async def main():
            self.own_list = OwnList(file)
            await self.own_list.load()
            settings = Settings(allow_networks="127.0.0.0/8,::1/128", **{"host_rate": 100} | given)
            async with Prober(settings, region="exporter") as prober:
                self.checker = Checker(settings, prober, self.own_list)
                await scenario()
                await self.checker.close()

        asyncio.run(main())

    async def scrape(self, path, after=0, patience=60, timeout=30, host="127.0.0.1"):
        return await self.scrape_target(f"http://{host}:{self.port}/{path}", after, patience, timeout)

    async def scrape_target(self, target, after=0, patience=60, timeout=30):
        """Scrape `after` so many seconds, and return the metrics and whether the server heard of it."""
        self.now += after
        self.requests.clear()
        reading, age = await self.checker.read(self.own_list.find(target), timeout, patience)
        return samples(reading.page(age)), bool(self.requests)


@pytest.fixture
def rig(monkeypatch):
    rig = Rig()
    for module in (checking, pacing):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: rig.now, time=time.time))
    with Lab(rig.intercept).listening() as lab:
        rig.port = lab.port
        yield rig


def is_unmeasured(scraped, reason):
    return "probe_success" not in scraped[0] and f"muster_probe_reason:{reason}" in scraped[0]


def test_a_scrape_that_is_held_back_repeats_a_recent_result_or_measures_nothing(rig):
    async def scenario():
        await rig.scrape("modern")
        found, heard = await rig.scrape("modern", after=0.005, patience=0.05)
        assert (found["probe_success"], found["muster_probe_age_seconds"], heard) == (1, 0.005, False)
        assert is_unmeasured(await rig.scrape("gone", patience=0.05), "held_back") and not rig.requests
        # The checks that waited are made in their order, one in each turn.
        found, _ = await rig.scrape("modern", after=1)
        assert found["muster_probe_age_seconds"] == 0 and {each.target for each in rig.requests} == {
            "/modern"
        }
        assert (await rig.scrape("gone", after=REPEAT_SECONDS + 1))[0]["probe_success"] == 0
        assert is_unmeasured(await rig.scrape("modern", patience=0.05), "held_back")

    rig.run(scenario)


def test_scrapes_that_overlap_share_one_check(rig):
    async def scenario():
        await rig.scrape("modern")
        results = await asyncio.gather(*(rig.scrape("modern", after=1) for _ in range(5)))
        assert [found["probe_success"] for found, _ in results] == [1] * 5 and len(rig.requests) == 1

    rig.run(scenario)


def test_a_crowded_host_does_not_hold_back_the_others(rig, monkeypatch):
    monkeypatch.setattr(checking, "MOST_PENDING", 2)

    async def scenario():
        await rig.scrape("modern")
        rig.now += 0.005  # The address is free again, but the host is not.
        for name in "abc":
            assert is_unmeasured(await rig.scrape(f"modern/{name}", patience=0.01), "held_back")
        assert (await rig.scrape("modern", host="localhost"))[0]["probe_success"] == 1

    rig.run(scenario)


def test_the_limit_of_pending_checks_holds_across_hosts(rig, monkeypatch):
    monkeypatch.setattr(checking, "MOST_PENDING", 2)
    hosts = []

    async def look_up_for_ever(_, url, timeout):
        hosts.append(host_of(url))
        await asyncio.Event().wait()

    async def scenario():
        for host in "abcd":
            assert is_unmeasured(await rig.scrape("modern", patience=0, host=f"{host}.test"), "held_back")
        assert hosts == ["a.test", "b.test"]

    monkeypatch.setattr(Prober, "look_up", look_up_for_ever)
    rig.run(scenario)


def test_no_check_begins_once_the_exporter_is_stopping(rig):
    async def scenario():
        await rig.checker.close()
        assert is_unmeasured(await rig.scrape("modern"), "held_back") and not rig.requests

    rig.run(scenario)


def test_a_429_pauses_the_host_for_five_minutes_and_the_target_for_its_retry_after(rig):
    async def scenario():
        rig.reply = lambda _: Reply(429, headers="Retry-After: 900\r\n")
        assert is_unmeasured(await rig.scrape("modern"), "throttled")
        rig.reply = lambda _: None
        assert is_unmeasured(await rig.scrape("dual", after=299), "throttled") and not rig.requests
        assert (await rig.scrape("dual", after=2))[0]["probe_success"] == 1
        assert is_unmeasured(await rig.scrape("modern", after=598), "throttled") and not rig.requests
        assert (await rig.scrape("modern", after=2))[0]["probe_success"] == 1

    rig.run(scenario)


def fragile(request):
    """Answer as a server whose sessions are not safe to end."""
    reply = reply_to("stateless", request.method, request.body)
    opens = b'"initialize"' in request.body
    return reply._replace(headers=f"{JSON_LABEL}Mcp-Session-Id: {'a' * 32}\r\n") if opens else reply


@pytest.fixture
def two_logins(rig, tmp_path):
    """A file that lists one URL under four names, with two logins."""
    teams = {"a": 1, "also-a": 1, "b": 2, "also-b": 2}
    rows = [f"{name},http://127.0.0.1:{rig.port}/old,X-Team: {team}" for name, team in teams.items()]
    (file := tmp_path / "servers.csv").write_text("\n".join(["name,url,headers", *rows]))
    return str(file)


@pytest.mark.service
def test_a_retry_after_holds_for_the_url_and_all_of_its_names(rig, two_logins):
    async def scenario():
        rig.reply = lambda _: Reply(429, headers="Retry-After: 900\r\n")
        assert (await rig.scrape_target("b"))[1]
        assert is_unmeasured(await rig.scrape("old", after=899), "throttled") and not rig.requests
        assert is_unmeasured(await rig.scrape_target("a"), "throttled") and not rig.requests
        assert (await rig.scrape_target("a", after=2))[1]

    rig.run(scenario, two_logins)


@pytest.mark.service
def test_a_server_that_keeps_its_sessions_is_checked_once_for_each_login(rig, two_logins):
    async def scenario():
        rig.reply = fragile
        targets = ["a", f"http://127.0.0.1:{rig.port}/old", "also-a", "also-b", "b"]
        scraped = [await rig.scrape_target(target, after=1) for target in targets]
        assert [heard for _, heard in scraped] == [True, False, False, True, False]
        assert all(found["probe_success"] for found, _ in scraped)

    rig.run(scenario, two_logins)


def test_a_server_that_keeps_its_sessions_is_seldom_checked(rig):
    async def scenario():
        rig.reply = fragile
        await rig.scrape("old")
        assert "DELETE" not in {each.method for each in rig.requests}
        found, heard = await rig.scrape("old", after=SPARE_SECONDS - 1)
        assert (found["probe_success"], found["muster_probe_age_seconds"], heard) == (
            1,
            SPARE_SECONDS - 1,
            False,
        )
        assert (await rig.scrape("old", after=2))[1]

    rig.run(scenario)


def test_a_server_that_hangs_fails_within_the_scrapes_timeout(rig):
    async def scenario():
        # A check that this machine held up is not measured, and is made again.
        while is_unmeasured(scraped := await rig.scrape("hanging", after=1, timeout=0.5), "probe_stalled"):
            pass
        assert scraped[0]["probe_success"] == 0

    rig.run(scenario, check_timeout=300)


@pytest.mark.parametrize("control_answers", [True, False])
def test_silence_counts_only_while_the_control_url_answers(rig, control_answers):
    def hang_up(request):
        if request.target != "/page" or not control_answers:
            raise ConnectionResetError

    async def scenario():
        rig.reply = hang_up
        scraped = await rig.scrape("modern")
        assert scraped[0].get("probe_success") == (0 if control_answers else None)
        assert is_unmeasured(scraped, "control_unreached") != control_answers

    rig.run(scenario, control_url=f"http://127.0.0.1:{rig.port}/page")


def test_the_memory_of_targets_is_bounded(rig, monkeypatch):
    monkeypatch.setattr(checking, "MOST_TARGETS", 2)

    async def scenario():
        counts = []
        for name in "aabca":
            await rig.scrape(f"modern/{name}", after=1)
            counts.append(len(rig.requests))
        assert counts[1] == 1 < counts[4] == counts[0]

    rig.run(scenario)


def test_a_login_on_another_host_is_left_alone_and_later_checks_are_routine(rig):
    def challenge(request):
        where = f"http://localhost:{rig.port}/metadata"
        asks = Reply(401, headers=f'WWW-Authenticate: Bearer resource_metadata="{where}"\r\n')
        return Reply(404) if request.host == "localhost" else asks

    async def scenario():
        rig.reply = challenge
        assert (await rig.scrape("own"))[0]["muster_probe_outcome:gated"] == 1
        assert "localhost" not in {each.host for each in rig.requests}
        first = len(rig.requests)
        assert (await rig.scrape("own", after=1))[0]["probe_success"] == 1 and len(rig.requests) == 1 < first

    rig.run(scenario)
