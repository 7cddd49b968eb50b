"""One bad region changes no verdict. The tests in tests/dispatcher/running cover the variations."""

import json
import os
import signal
import time
from contextlib import suppress

import msgspec
import psutil
from prometheus_client.parser import text_string_to_metric_families

from dispatcher.running.region_rest import OVERLOADED, WALLED
from muster.lab.listener import Lab
from muster.lab.resolver import one_of_many
from muster.lab.servers import Reply
from muster_core.broker.client import Heartbeat
from muster_core.broker.keys import WorkerKeys
from tests.rig import until

ELSEWHERE = "127.0.0.200"
"""No honest resolver gives this address, so a server there is seen only by the region that is sent to it."""


def status_of(rig, muster):
    return json.loads(
        muster("status", "--json", clickhouse_url=rig.store.url, redis_url=rig.broker.url).stdout
    )


def send_elsewhere(rig, region, intercept=lambda request: None):
    rig.enter_context(Lab(intercept, port=rig.lab.port, addresses=[ELSEWHERE]).listening())
    rig.resolvers[region] = lambda name: ELSEWHERE


def add_servers(rig, live, dead):
    rig.intercept = lambda request: Reply(503) if request.host.startswith("dead") else None
    rig.add([rig.url(f"{'dead' if n < dead else 'live'}-{n}.test") for n in range(live + dead)])


def test_a_region_whose_resolver_sends_every_name_to_a_healthy_server_is_discounted(make_rig, muster):
    rig = make_rig(round_seconds=10, concurrency=1, host_rate=10)
    add_servers(rig, live=18, dead=12)
    rig.address_of = lambda name: one_of_many(name) if name.endswith(".test") else None
    send_elsewhere(rig, "b")
    rig.workers("a", "b", "c")
    rig.start("dispatcher", "--rounds", "2")

    assert [rig.verdicts(rig.planned(number)) for number in (1, 2)] == [{"pass": 18, "fail": 12}] * 2
    discounts = rig.store.rows("SELECT region, cause FROM rounds WHERE discounted")
    assert discounts == [{"region": "b", "cause": "false_passes"}] * 2
    states = {row["region"]: row["state"] for row in status_of(rig, muster)["regions"]}
    assert "passes servers that are down" in states["b"]


def test_the_remaining_region_settles_the_failures_when_the_other_stops_in_mid_round(make_rig):
    rig = make_rig(round_seconds=24, concurrency=1)
    add_servers(rig, live=80, dead=20)
    _, doomed = rig.workers("a", "b")
    rig.start("dispatcher", "--rounds", "1")
    until(lambda: rig.store.value("SELECT count() FROM raw_checks WHERE region = 'b'"), every=0.02)
    doomed.kill()

    assert rig.verdicts(rig.planned(1)) == {"pass": 80, "fail": 20}
    alone = "SELECT url FROM checks WHERE outcome = 'down' GROUP BY url HAVING groupUniqArray(region) = ['a']"
    assert rig.store.rows(alone)


def test_a_region_behind_a_gateway_that_answers_429_stops_no_other_region(make_rig):
    rig = make_rig(round_seconds=60, concurrency=1, host_rate=10)
    add_servers(rig, live=24, dead=6)
    send_elsewhere(rig, "b", lambda request: Reply(429, headers="Retry-After: 300\r\n"))
    rig.workers("a", "b")
    rig.start("dispatcher", "--rounds", "1")

    assert rig.verdicts(rig.planned(1)) == {"pass": 24, "fail": 6}
    assert rig.logged(f"Region b is resting: {WALLED}.")
    assert rig.broker.slowed_hosts() == 0


def test_an_overloaded_region_publishes_no_timings_and_its_checks_move(make_rig):
    rig = make_rig(round_seconds=60, check_timeout=8, concurrency=1)
    add_servers(rig, live=240, dead=0)
    _, slow = rig.workers("a", "b")
    children = psutil.Process(slow.process.pid).children()

    def starve(request):
        """Freeze region b's process for a second while it waits for a reply, as a lack of CPU would."""
        if request.method == "POST":
            for child in children:
                os.kill(child.pid, signal.SIGSTOP)
            if not thaws:
                thaws.append(lab.loop.call_later(1, thaw))

    def thaw():
        thaws.clear()
        for child in children:
            with suppress(ProcessLookupError):
                os.kill(child.pid, signal.SIGCONT)

    thaws = []
    lab = rig.enter_context(Lab(starve, port=rig.lab.port, addresses=[ELSEWHERE]).listening())
    rig.resolvers["b"] = lambda name: ELSEWHERE
    rig.start("dispatcher", "--rounds", "1")

    assert rig.verdicts(rig.planned(1)) == {"pass": 240}
    assert rig.logged(f"Region b is resting: {OVERLOADED}.")
    passes = "SELECT count(), count(total_ms) FROM checks WHERE region = 'b' AND outcome = 'up'"
    ((passed, timed),) = rig.store.stream(passes)
    assert passed > timed == 0
    planned_for_b = "url IN (SELECT url FROM planned_checks WHERE region = 'b')"
    assert rig.store.rows(f"SELECT url FROM checks WHERE attempt = 1 AND region = 'a' AND {planned_for_b}")
    (worker,) = [worker for worker in rig.broker.workers(60) if worker.region == "b"]
    until(lambda: lag_in(rig.broker.shared_metrics(worker)) > 0.5)


def lag_in(page):
    families = text_string_to_metric_families(page)
    return sum(
        one.value
        for family in families
        for one in family.samples
        if one.name == "muster_loop_lag_seconds_sum"
    )


def test_malformed_heartbeats_and_reports_are_skipped_and_logged(make_rig, muster):
    rig = make_rig(round_seconds=30, concurrency=1)
    add_servers(rig, live=6, dead=0)
    rig.workers("a")
    keys, junk = WorkerKeys(), [b"", b"not JSON", b"\xff\xfe", b"null", b"[]", b"{}", b"[" * 100_000]
    sound = msgspec.to_builtins(Heartbeat(region="a", processes=1, busy=0, spool_bytes=0, at=time.time()))
    wrong = [{"region": "../A"}, {"region": None}, {"processes": "4"}, {"busy": -1}, {"spool_bytes": 10**400}]
    wrong += [{"at": "now"}, {"problems": [1]}, {"refusal": "\ud800"}, {"clock_offset": float("nan")}]
    beats = [*junk, *(json.dumps(sound | fields) for fields in wrong)]
    reports = [*junk, b'{"batch": "x"}', b'{"batch": "x", "results": [{"outcome": "great"}]}']

    def spoil():
        rig.broker.redis.hset(keys.heartbeats, mapping={b"\xff%d" % n: beat for n, beat in enumerate(beats)})

    spoil()
    rig.broker.redis.rpush(keys.reports, *reports)
    dispatcher = rig.start("dispatcher", "--rounds", "1")
    assert rig.verdicts(rig.planned(1)) == {"pass": 6}
    assert dispatcher.log.read_text().count("Skipped a malformed entry") == len(beats) + len(reports)

    dispatcher.process.wait()
    spoil()
    status = status_of(rig, muster)
    assert [(row["region"], row["workers"], row["state"]) for row in status["regions"]] == [("a", 1, "ok")]
