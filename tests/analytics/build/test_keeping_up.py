"""Analysis is incremental, reproducible, and safe to kill or to run twice at once."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from analytics.build import steps
from analytics.build.analyze import Analysis, analyze
from analytics.build.retention import expire_raw_checks
from analytics.discounts.decisions import overrule
from analytics.export.daily import DailyExport
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store import lock
from tests.analytics.history import at, backdate, check, listing, table, url, write

# Dies with every table of the day written, just before the write that would show them.
KILLED_RUN = """
import os, sys
from analytics.build import analyze, steps
from muster_core.store.client import Store, sql
steps.sql = lambda package, name, **parts: os._exit(9) if name == "commit" else sql(package, name, **parts)
analyze.analyze(Store(sys.argv[1]))
"""


def fingerprints(store):
    return [row[0] for row in table(store, "SELECT fingerprint FROM analysed_days ORDER BY day")]


def counts(store):
    return table(store, "SELECT passed, failed FROM uptime_30d ORDER BY day")


def suspend_once(store, monkeypatch, meanwhile):
    """Stops the next run halfway through a day, its claim lapsed. Collects what readers see as days begin."""
    derive, seen = steps.record_changes, []

    def derive_after_a_pause(*arguments, **more):
        seen.append(counts(store))
        if len(seen) == 1:
            meanwhile()
        return derive(*arguments, **more)

    monkeypatch.setattr(lock, "_live", lambda store: set())
    monkeypatch.setattr(steps, "record_changes", derive_after_a_pause)
    return seen


def test_only_closed_rounds_are_analysed_and_only_once(store):
    assert analyze(store) == Analysis()
    write(store, [check(url(0), at()), check(url(0), at(0, 30), "down")])
    assert analyze(store, now=at(0, 30)) == Analysis(1, (at().date(),))
    store.insert("raw_checks", [check(url(0), at(0, 30), attempt=2)])
    assert analyze(store, now=at(0, 30)) == Analysis()
    assert counts(store) == [(1, 0)]
    assert analyze(store, now=at(0, 31)).rounds == 1
    assert analyze(store, now=at()) == Analysis()
    assert counts(store) == [(2, 0)]


def test_late_rows_rebuild_from_their_day_on_and_the_fingerprint_tells_what_changed(store):
    write(store, [check(url(0), at(day), "down") for day in range(3)])
    analyze(store)
    before = fingerprints(store)
    store.insert("raw_checks", [check(url(0), at(2), "down")])
    store.insert("listing_spans", [listing("later", url(1), at(5))])
    analyze(store)
    assert fingerprints(store) == before

    store.insert("raw_checks", [check(url(0), at(1), attempt=2)])
    assert analyze(store, as_of=at(1).date()).days == (at(1).date(),)
    assert analyze(store) == Analysis(0, (at(2).date(),))
    assert counts(store) == [(0, 1), (1, 1), (1, 2)]
    assert [old == new for old, new in zip(before, fingerprints(store), strict=True)] == [True, False, False]
    assert store.value("SELECT count() FROM merge('^work_')") == 0
    assert (
        store.value("SELECT max(builds) FROM (SELECT uniq(build) AS builds FROM day_uptime GROUP BY day)")
        == 2
    )


def test_a_killed_run_shows_nothing_and_the_next_one_takes_over(store, monkeypatch):
    write(store, [check(url(0), at())])
    analyze(store)
    write(store, [check(url(0), at(0, 30), "down")])
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, store.url]).returncode == 9
    assert (counts(store), store.value("SELECT count() FROM verdicts")) == ([(1, 0)], 1)
    monkeypatch.setattr(lock, "LAPSE_SECONDS", 1)
    analyze(store)
    assert (counts(store), store.value("SELECT count() FROM verdicts")) == ([(1, 1)], 2)


def test_of_two_runs_at_once_one_works_and_both_return_with_the_figures_there(store):
    write(store, [check(url(0), at())])
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda _: (analyze(store).rounds, counts(store)), range(2))
    assert sorted(results) == [(0, [(1, 0)]), (1, [(1, 0)])]


def test_old_raw_checks_go_once_analysed_and_their_figures_stay(store):
    write(store, [check(url(0), at()), check(url(0), at(1))])
    analyze(store)
    assert expire_raw_checks(store, 1) == []  # only just imported
    backdate(store)
    store.insert("listing_spans", [listing("a", url(0))])
    assert expire_raw_checks(store, 1) == []  # its figures are out of date
    analyze(store)
    assert expire_raw_checks(store, 1, at(1)) == []
    assert expire_raw_checks(store, 2, at(1000)) == []  # the clock alone is not believed
    assert expire_raw_checks(store, 1, at(2)) == [at().date()]
    assert table(store, "SELECT round FROM checks UNION DISTINCT SELECT round FROM planned_checks") == [
        (at(1),)
    ]

    store.insert("raw_checks", [check(url(0), at(), "down")])
    analyze(store)
    assert counts(store) == [(1, 0), (2, 0)]
    with pytest.raises(BadInput, match="final"):
        overrule(store, at(), "a", discounted=True, reason="too late")


def test_a_run_that_was_suspended_and_overtaken_shows_nothing_wrong(store, monkeypatch):
    write(store, [check(url(0), at(day)) for day in range(2)])
    # The other run shows the first day, and deletes what this one has staged for it.
    suspend_once(store, monkeypatch, lambda: analyze(store, as_of=at().date()))
    analyze(store)
    assert counts(store) == [(1, 0), (2, 0)]


def test_a_day_is_not_shown_if_the_day_before_was_replaced_while_it_was_built(store, monkeypatch):
    write(store, [check(url(0), at(day), "down") for day in range(2)])
    analyze(store, as_of=at().date())

    def other_run():
        store.insert("raw_checks", [check(url(0), at(), attempt=2)])
        analyze(store, as_of=at().date())

    seen = suspend_once(store, monkeypatch, other_run)
    analyze(store)
    assert (seen[-1], counts(store)) == ([(1, 0)], [(1, 0), (1, 1)])


def test_the_role_reads_no_checks_between_rounds_and_misses_nothing(store, tmp_path):
    def poll(now=None):
        return analyze(store, now, polling=True)

    def poll_without_checks(now):
        """Any query of the checks fails meanwhile."""
        store.execute("ALTER TABLE raw_checks RENAME COLUMN inserted_at TO unreadable")
        assert poll(now) == Analysis()
        assert export.catch_up(now)
        store.execute("ALTER TABLE raw_checks RENAME COLUMN unreadable TO inserted_at")

    export = DailyExport(store, Settings(home=tmp_path))
    write(store, [check(url(0), at(), "down"), check(url(0), at(0, 30))])
    assert poll(at(0, 30)).rounds == 1
    store.insert("raw_checks", [check(url(0), at(), attempt=2)])
    poll_without_checks(at(0, 30))
    assert [poll().rounds for _ in range(2)] == [1, 0]
    poll_without_checks(at(0, 40))
    assert counts(store) == [(2, 0)]
    write(store, [check(url(1), at(), "down")])
    poll()
    assert sorted(counts(store)) == [(0, 1), (2, 0)]


def test_by_hand_a_late_check_counts_although_a_round_is_open(store):
    write(store, [check(url(0), at(), "down"), check(url(0), at(0, 30))])
    analyze(store, at(0, 30))
    store.insert("raw_checks", [check(url(0), at(), attempt=2)])
    analyze(store, at(0, 30))
    assert counts(store) == [(1, 0)]
