"""Tests the rounds of watched servers, from their stored checks to the messages and the figures."""

from datetime import timedelta

import pytest

from analytics.build.analyze import analyze
from analytics.build.preview import Preview
from analytics.build.unbuilt import UnbuiltRounds
from analytics.discounts.unreachable import recent_reach, unreachable_rounds
from analytics.events.due import find_due
from analytics.events.messages import message
from analytics.freshness import last_analysed
from muster_core.records.plan import Plan
from muster_core.store.client import sql
from tests.analytics.history import (
    ERROR,
    REFUSED,
    TIMEOUT,
    UP,
    at,
    check,
    entry,
    listing,
    table,
    tried,
    url,
    write,
)

OWN = [url(1000 + number) for number in range(6)]
ANSWER = timedelta(seconds=1)
"""The time from the start of a round to the answer to its first try."""


class Watch:
    """Writes rounds of the watched servers, and collects the events that would be sent."""

    def __init__(self, store, start):
        self.store, self.now, self.preview, self.texts = store, start, Preview(store), []
        store.insert("listing_spans", [listing(one, one, at(-1)) for one in OWN])
        given = {"source": "list", "every": 30, "changed_at": at(-1)}
        store.insert("listing_labels", [given | {"listing": one, "url": one} for one in OWN])
        store.execute(
            sql("analytics.events", "begin_watch"),
            destination="",
            choices=["", *OWN],
            now=start,
            round_seconds=30,
        )

    def round(self, failing=(), seen=ERROR, seconds=30, closed=True, tries=3, every=30):
        start = self.now
        failures = failing if isinstance(failing, dict) else dict.fromkeys(failing, seen)
        checks = tried(OWN, [start], lambda one, _: failures.get(one, UP))
        self.store.insert("raw_planned_checks", [entry(one, start) for one in OWN])
        self.store.insert("raw_checks", [check for check in checks if check.attempt <= tries])
        closes_at = start + timedelta(seconds=5 if closed else 170)
        plan = Plan(round=start, round_seconds=seconds, planned=len(OWN), closes_at=closes_at, every=every)
        self.store.insert("raw_plans", [plan])
        self.now += timedelta(seconds=seconds)
        return start

    def passes_after_all(self, round):
        self.store.insert("raw_checks", [check(OWN[0], round, attempt=4, **UP)])
        return round + timedelta(seconds=4)

    def hang(self, tries, thawed):
        """Write a round for each list in `tries`, which has the seconds at which the first server is tried.

        The round begins a second before its first try. A try times out after 20 seconds, unless the server
        answers before then, at the second `thawed`.
        """
        began, starts = self.now, [own[0] - 1 for own in tries]
        for own, start, end in zip(tries, starts, [*starts[1:], starts[-1] + 30], strict=True):
            round = self.round(seconds=end - start, closed=False, tries=0)
            self.store.insert("raw_checks", [check(other, round, **UP) for other in OWN[1:]])
            for attempt, second in enumerate(own, 1):
                seen = UP if second + 20 > thawed else TIMEOUT | {"reason": "read_timeout", "witnessed": True}
                waited = {"total_ms": 1000 * min(20, max(0, thawed - second))}
                made = {"attempt": attempt, "checked_at": began + timedelta(seconds=second)}
                self.store.insert("raw_checks", [check(OWN[0], round, **seen | waited | made)])
        return began

    def remove(self, urls):
        self.store.insert("listing_spans", [listing(one, one, at(-1), self.now) for one in urls])

    def opt_out(self, target, lifted=False):
        row = {"target": target, "origin": "operator", "lifted": lifted, "changed_at": self.now}
        self.store.insert("raw_opt_outs", [row])

    def told(self):
        now = self.now - timedelta(seconds=1)
        self.preview.update(now)
        due = find_due(self.store, {"": OWN}, now, self.preview.build)[""]
        for event in due.events:
            due.note_delivery(event)
            self.texts.append(message(self.store, event)["text"])
        due.note_progress([])
        return [(event.event, event.url, event.at) for event in due.events]

    def plan_maintenance(self, seconds, urls=OWN[:1]):
        window = {
            "starts_at": self.now,
            "ends_at": self.now + timedelta(seconds=seconds),
            "changed_at": self.now,
        }
        self.store.insert("raw_maintenance", [window | {"url": one} for one in urls])

    def analyse(self):
        analyze(self.store, self.now - timedelta(seconds=1))


@pytest.mark.parametrize("start", [at(0, 60) + timedelta(seconds=7), at(1) - timedelta(seconds=45)])
def test_an_outage_is_told_before_any_analysis_and_the_figures_then_agree(store, start):
    watch = Watch(store, start)
    watch.round()
    watch.analyse()
    began = watch.round(OWN[:1], seconds=21, closed=False)
    assert watch.told() == []
    watch.round(OWN[:1], closed=False)
    assert watch.told() == [("outage", OWN[0], began)]
    ended = watch.round() + ANSWER
    assert watch.told() == [("recovery", OWN[0], ended)]
    assert table(store, "SELECT url FROM outages") == []

    watch.now += timedelta(minutes=5)
    watch.analyse()
    assert watch.told() == []
    assert table(store, "SELECT url, started_at, ended_at FROM outages") == [(OWN[0], began, ended)]
    assert store.value("SELECT count() FROM day_verdicts WHERE build < 1e13") == 0


def test_a_failure_that_is_not_confirmed_yet_tells_nobody(store):
    watch = Watch(store, at(0, 60))
    watch.round()
    watch.round(OWN[:1])
    watch.round(OWN[:1], closed=False, tries=1)
    assert watch.told() == []


@pytest.mark.parametrize("wakes", [True, False])
def test_no_outage_is_told_while_a_sleeping_server_awaits_its_late_try(store, wakes):
    watch, starting = Watch(store, at(0, 60)), ERROR | {"platform": "render"}
    watch.round(every=300)
    rounds = [watch.round(OWN[:1], starting, seconds=21, closed=False, every=300) for _ in range(2)]
    assert watch.told() == []
    for round in rounds if wakes else ():
        watch.passes_after_all(round)
    watch.now += timedelta(seconds=170)
    assert watch.told() == ([] if wakes else [("outage", OWN[0], rounds[0])])


def test_servers_that_await_a_late_try_still_show_that_our_own_network_may_be_at_fault(store):
    watch = Watch(store, at(0, 60))
    watch.round(every=300)
    failures = dict.fromkeys(OWN[:4], TIMEOUT) | {OWN[4]: TIMEOUT | {"reason": "connection_reset"}}
    for _ in range(2):
        watch.round(failures, seconds=21, closed=False, every=300)
    assert "outage" not in {event for event, *_ in watch.told()}


def test_a_server_that_is_not_asleep_is_reported_from_open_rounds_at_any_interval(store):
    watch = Watch(store, at(0, 60))
    watch.round(every=300)
    began, _ = (watch.round(OWN[:1], seconds=21, closed=False, every=300) for _ in range(2))
    assert watch.told() == [("outage", OWN[0], began)]


@pytest.mark.parametrize("failed_rounds", [2, 3])
def test_a_pass_that_arrives_late_for_the_announced_round_is_told_as_the_recovery(store, failed_rounds):
    watch = Watch(store, at(0, 60))
    watch.round()
    began, *_, last = (watch.round(OWN[:1], closed=False) for _ in range(failed_rounds))
    assert watch.told() == [("outage", OWN[0], began)]
    answered = watch.passes_after_all(last)
    assert watch.told() == [("recovery", OWN[0], answered)]
    watch.round()
    assert watch.told() == []
    watch.now += timedelta(minutes=5)
    watch.analyse()
    assert watch.told() == []
    again, _ = (watch.round(OWN[:1]) for _ in range(2))
    assert watch.told() == [("outage", OWN[0], again)]


def test_an_outage_that_spans_an_analysis_is_told_once_and_so_is_its_end(store):
    watch = Watch(store, at(0, 60))
    watch.round()
    began = watch.round(OWN[:1])
    watch.analyse()
    watch.round(OWN[:1])
    assert watch.told() == [("outage", OWN[0], began)]
    watch.analyse()
    watch.round(OWN[:1])
    assert UnbuiltRounds(store).read(watch.now).can_wait
    assert (watch.told(), watch.preview.build) == ([], 0)
    ended = watch.round() + ANSWER
    assert not UnbuiltRounds(store).read(watch.now).can_wait
    assert watch.told() == [("recovery", OWN[0], ended)]


def test_a_mass_failure_of_the_ordinary_list_and_a_watched_outage_hide_each_other_in_no_way(store):
    public = [url(number) for number in range(30)]
    write(store, list(tried(public, [at(0, 30), at(0, 60)], lambda _, n: TIMEOUT if n else UP)), tries=3)
    watch = Watch(store, at(0, 59) + timedelta(seconds=50))
    watch.round()
    began = watch.round(OWN[:1], TIMEOUT)
    for _ in range(2):
        watch.round(OWN[:1], TIMEOUT)
    assert not UnbuiltRounds(store).read(watch.now).can_wait
    watch.analyse()
    assert watch.told() == [("discount", "", at(0, 60)), ("outage", OWN[0], began)]
    assert [row["round"] for row in unreachable_rounds(recent_reach(store))] == [at(0, 60)]
    assert last_analysed(store) == {"round": began + timedelta(seconds=60), "round_seconds": 120}


def test_all_watched_servers_refusing_raises_the_alarm_only_in_the_second_round(store):
    watch = Watch(store, at(0, 60))
    for failing in ((), OWN, ()):
        watch.round(failing, REFUSED)
    watch.round(OWN, REFUSED)
    assert watch.told() == []
    second = watch.round(OWN, REFUSED)
    assert watch.told() == [("discount", "", second)]
    watch.analyse()
    back = watch.round()
    assert watch.told() == [("reachable", "", back)]


def test_one_try_settles_a_round_once_a_watched_server_has_failed_for_four_intervals(store):
    watch = Watch(store, at(0, 60))
    for tries in (2, 1, 1, 1, 1):
        watch.round(OWN[:1], tries=tries)
    watch.analyse()
    verdicts = table(
        store, "SELECT verdict FROM verdicts WHERE url = {url:String} ORDER BY round", url=OWN[0]
    )
    assert [verdict for (verdict,) in verdicts] == ["fail", "unmeasured", "unmeasured", "unmeasured", "fail"]


def test_uptime_is_a_share_of_time_when_a_server_s_interval_changes(store):
    watch = Watch(store, at(0, 60))
    for _ in range(4):
        watch.round(seconds=1800)
    for _ in range(10):
        watch.round(OWN[:1])
    watch.analyse()
    [row] = store.rows("SELECT * FROM uptime_30d WHERE url = {url:String}", url=OWN[0])
    assert (row["passed"], row["failed"], row["band"]) == (4, 10, "95-99.9")
    assert row["uptime"] == row["raw_uptime"] == row["first_try_uptime"] == 7200 / 7500
    # The ten short rounds add little to what the four long ones say.
    assert (row["uptime_low"], row["uptime_high"]) == pytest.approx((0.49, 1), abs=0.01)


@pytest.mark.parametrize(("urls", "seen"), [(OWN[:1], ERROR), (OWN, REFUSED)])
def test_an_outage_within_a_maintenance_window_tells_nobody(store, urls, seen):
    watch = Watch(store, at(0, 60))
    watch.round()
    watch.plan_maintenance(85, urls)
    for _ in range(3):
        watch.round(urls, seen)
    assert watch.told() == []
    watch.round()
    assert watch.told() == []
    watch.analyse()
    assert watch.told() == []


def test_a_server_that_is_still_down_after_its_window_is_reported_then(store):
    watch = Watch(store, at(0, 60))
    watch.plan_maintenance(85)
    began, *_ = (watch.round(OWN[:2]) for _ in range(3))
    watch.analyse()
    assert watch.told() == [("outage", OWN[1], began)]
    watch.round(OWN[:2])
    watch.analyse()
    assert watch.told() == [("outage", OWN[0], began)]


def test_the_end_of_an_announced_outage_is_told_after_the_window(store):
    watch = Watch(store, at(0, 60))
    began, _ = (watch.round(OWN[:1]) for _ in range(2))
    assert watch.told() == [("outage", OWN[0], began)]
    watch.plan_maintenance(45)
    ended = watch.round() + ANSWER
    watch.analyse()
    assert watch.told() == []
    watch.round()
    assert watch.told() == [("recovery", OWN[0], ended)]


def test_a_server_that_cannot_be_measured_for_five_minutes_is_reported_once(store):
    watch, told = Watch(store, at(0, 60)), []
    watch.round()
    began = watch.now
    for rounds in (5, 1, 1):
        for _ in range(rounds):
            watch.round(OWN[:1], {"outcome": "unmeasured", "statuses": [429]}, seconds=60, tries=1)
        watch.analyse()
        told.append(watch.told())
    assert told == [[], [("unmeasured", OWN[0], began)], []]
    assert "too many requests" in watch.texts[0]
    watch.round(OWN[:1])
    watch.analyse()
    assert watch.told() == []
    back = watch.round()
    watch.analyse()
    assert watch.told() == [("measured_again", OWN[0], back)]


def test_a_server_is_slow_once_three_checks_in_a_row_pass_its_limit(store):
    watch, told = Watch(store, at(0, 60)), []
    limit = {"source": "list", "listing": OWN[0], "url": OWN[0], "every": 30, "slower_than_ms": 500}
    store.insert("listing_labels", [limit | {"changed_at": at()}])
    for times in ([900, 900, 400, 900, 900], [900], [400, 400], [400]):
        for total_ms in times:
            watch.round(OWN, UP | {"total_ms": total_ms})
        told.append([event[:2] for event in watch.told()])
    assert told == [[], [("slow", OWN[0])], [], [("fast_again", OWN[0])]]
    assert watch.texts[0].endswith("The latest check took 900 ms, and the limit is 500 ms.")
