import signal
import time
from itertools import pairwise

from muster.lab.servers import Reply
from muster_core.catalog.robots import robots_origin
from tests.rig import bookings_of, until


def checks_on(rig, host):
    return [
        row[0]
        for row in rig.store.stream(
            "SELECT toUnixTimestamp64Milli(checked_at) / 1000 FROM checks"
            " WHERE domain(url) = {host:String} ORDER BY 1",
            host=host,
        )
    ]


def test_the_host_rate_holds_across_regions_for_confirmations_and_after_a_backlog(make_rig):
    rig = make_rig(round_seconds=60, host_rate=4, check_timeout=8)
    urls = rig.add([rig.url("gateway.test", "failing" if n % 3 == 0 else "modern", n) for n in range(24)])
    # Until robots.txt has been read, there would be only one batch to queue.
    rig.store.insert("robots_reads", [{"origin": robots_origin(urls[0]), "read_at": int(time.time())}])
    workers = rig.workers("a", "b", "c")
    for worker in workers:
        worker.process.send_signal(signal.SIGSTOP)
    with bookings_of(rig, "gateway.test") as ends:
        rig.start("dispatcher")
        until(lambda: sum(map(rig.broker.queued, "abc")) >= 6)
        for worker in workers:
            worker.process.send_signal(signal.SIGCONT)
        assert rig.verdicts(rig.planned(1)) == {"pass": 16, "fail": 8}

    starts, turns = checks_on(rig, "gateway.test"), [end - 1 / 4 for end in ends]
    # A check during which the test machine stalls is unmeasured, and is made again in a turn of its own.
    assert rig.store.value("SELECT countIf(outcome != 'unmeasured') FROM checks") == 24 + 8
    assert len(turns) >= len(starts)
    assert min(round(later - earlier, 5) for earlier, later in pairwise(turns)) >= 1 / 4
    # Each check has a turn of its own, and is never early. Timers and `checked_at` each round to 1 ms.
    assert all(start >= turn - 0.002 for start, turn in zip(starts, turns, strict=False))


def test_names_on_one_address_share_its_rate_from_the_first_round_and_show_in_the_status(make_rig, muster):
    rig = make_rig(round_seconds=8)
    rig.address_of = lambda _: "127.0.0.1"
    rig.add([*(rig.url(f"tenant-{n}.farm.test") for n in range(150)), rig.url("alone.test")])
    rig.workers("a", "b", "c")
    rig.start("dispatcher")
    rig.verdicts(rig.planned(2))
    assert "127.0.0.1" in muster("status", clickhouse_url=rig.store.url, redis_url=rig.broker.url).stdout
    rig.verdicts(rig.planned(3))

    starts = sorted(visit.at for visit in rig.checks_of("/modern"))
    # A check can start late, never early: any 41 span 40 slots, less what the first was late by.
    assert min(last - first for first, last in zip(starts, starts[40:], strict=False)) > 3
    assert len(checks_on(rig, "alone.test")) >= 2


def test_a_429_stops_the_whole_host_for_its_retry_after_and_no_other(make_rig):
    rig = make_rig(round_seconds=60, check_timeout=8, host_rate=0.8)
    rig.add(
        [rig.url("gateway.test", name=n) for n in range(4)]
        + [rig.url("other.test", name=n) for n in range(4)]
    )
    throttled = []

    def throttle_once(request):
        if request.host == "gateway.test" and request.method == "POST" and not throttled:
            throttled.append(rig.visits[-1].at)
            return Reply(429, headers="Retry-After: 6\r\n")
        return None

    rig.intercept = throttle_once
    rig.workers("a", "b")
    rig.start("dispatcher")

    assert rig.verdicts(rig.planned(1)) == {"pass": 7, "unmeasured": 1}
    gateway = checks_on(rig, "gateway.test")
    assert gateway[1] - gateway[0] >= 6
    assert checks_on(rig, "other.test")[1] < gateway[1]


def test_opt_outs_and_robots_txt_act_within_a_round(make_rig, muster):
    rig = make_rig()
    rules = {
        "named.test": b"User-agent: MusterProbe\nDisallow: /\n",
        "crawlers.test": b"User-agent: *\nDisallow: /\n",
    }
    rig.intercept = lambda request: (
        Reply(200, rules[request.host]) if request.target == "/robots.txt" and request.host in rules else None
    )
    rig.add([rig.url(host) for host in ("named.test", "crawlers.test", "mcp.leaving.test", "staying.test")])
    rig.workers("a")
    rig.start("dispatcher")
    assert rig.verdicts(rig.planned(1)) == {"pass": 3, "unmeasured": 1}

    assert muster("targets", "opt-out", "leaving.test", clickhouse_url=rig.store.url).returncode == 0
    rig.verdicts(rig.next_round())  # its planning may have begun before the opt-out
    planned = rig.next_round()
    seen = len(rig.visits)
    assert rig.verdicts(planned) == {"pass": 2}

    assert {visit.host for visit in rig.visits[seen:]} <= {"crawlers.test", "staying.test"}
    assert [visit.target for visit in rig.visits if visit.host == "named.test"] == ["/robots.txt"]
    assert len(rig.checks_of("/robots.txt")) == 4
    opted_out = {url for (url,) in rig.store.stream("SELECT url FROM opted_out_urls")}
    assert opted_out == {rig.url("named.test"), rig.url("mcp.leaving.test")}


def test_a_crowded_host_is_covered_in_turn_and_shows_in_the_status(make_rig, muster):
    rig = make_rig(round_seconds=5)
    crowded = [rig.url("gateway.test", name=n) for n in range(12)]
    rig.add([*crowded, rig.url("alone.test")])
    rig.workers("a")
    rig.start("dispatcher")
    rig.verdicts(rig.planned(3))

    planned = rig.store.rows(
        "SELECT url, count() AS rounds FROM planned_checks"
        " WHERE round IN (SELECT round FROM plans ORDER BY round LIMIT 3) GROUP BY url"
    )
    assert {row["url"]: row["rounds"] for row in planned} == dict.fromkeys(crowded, 1) | {
        rig.url("alone.test"): 3
    }
    status = muster("status", clickhouse_url=rig.store.url, redis_url=rig.broker.url)
    assert "gateway.test" in status.stdout
