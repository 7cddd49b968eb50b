"""A build that goes on from the day's last one must leave exactly the tables of a build from nothing."""

import msgspec
import pytest

from analytics.build import steps
from analytics.build.analyze import analyze
from analytics.discounts import recording
from analytics.discounts.decisions import overrule
from muster_core.store.tables import INTERNAL_TABLES, PUBLIC_TABLES
from tests.analytics.history import (
    ERROR,
    TIMEOUT,
    UP,
    at,
    check,
    entry,
    listing,
    plan,
    table,
    url,
    write,
)
from tests.analytics.random_histories import History

# The order within a history's arrays means nothing.
SORTED = {"day_histories": "url, COLUMNS('days|outages|retired_in|tools_changed_on') APPLY arraySort"}
CONTENTS = " UNION ALL ".join(
    f"SELECT '{name}', sum(cityHash64(formatRow('RowBinary', {SORTED.get(name, '* EXCEPT build')})))"
    f" FROM {name} WHERE build IN current_builds"
    for name in PUBLIC_TABLES + INTERNAL_TABLES
    if name.startswith("day_") and name != "day_builds"
)


@pytest.fixture
def settled_again(store, monkeypatch):
    """Analyses, compares with the last day built from nothing, and returns how many rounds it settled."""
    settle, settled = recording.settle_round, []
    monkeypatch.setattr(recording, "settle_round", lambda *given: settled.append(1) or settle(*given))

    def run():
        settled.clear()
        day = analyze(store).days[-1]
        rounds, contents = len(settled), dict(table(store, CONTENTS))
        store.execute(
            "ALTER TABLE day_builds DELETE WHERE day = {day:Date} SETTINGS mutations_sync = 2", day=day
        )
        analyze(store)
        assert dict(table(store, CONTENTS)) == contents
        return rounds

    return run


def test_only_new_rounds_are_settled_unless_the_earlier_ones_have_changed(store, settled_again, monkeypatch):
    history = History(1, "abc", [0, 1], 40)
    rounds = sorted(history.tries)
    today = rounds[8:]

    def close(*starts):
        plan(store, [one for one in history.entries if one.round in starts], history.tries.get)
        store.insert("raw_checks", [one for one in history.checks if one.round in starts])

    close(*rounds[:10])
    analyze(store)
    close(today[2])
    write(store, [check(url(500), today[2], **ERROR)], tries=history.tries[today[2]])
    assert settled_again() == 1

    close(today[3])
    with monkeypatch.context() as crash, pytest.raises(ZeroDivisionError):
        crash.setattr(steps.Steps, "_derive", lambda *_: 1 / 0)
        analyze(store)
    close(today[4])
    assert settled_again() == 2

    store.insert("raw_checks", [check(one, today[0], attempt=9) for one in history.urls])
    assert settled_again() == 5

    overrule(store, today[1], "a", discounted=True, reason="ours")
    assert settled_again() == 5

    # The end of a power cut: the staged checks were never synced.
    store.execute("TRUNCATE TABLE work_checks")
    close(*today[5:])
    assert settled_again() == 3


def test_an_opt_out_ends_an_incident_only_until_a_later_round_says_more(store, settled_again):
    urls, left = [url(1, number) for number in range(4)], at(0, 45)
    write(store, [check(one, at(0, 30 * n), **ERROR if n else UP) for one in urls for n in range(2)])
    store.insert("listing_spans", [listing(one, one, at(), left) for one in urls])
    store.insert("raw_opt_outs", [{"target": "p1.com"}])
    analyze(store)
    assert table(store, "SELECT ended_at FROM incidents") == [(left,)]

    store.insert("listing_spans", [listing(one, one, at(0, 50)) for one in urls])
    write(store, [check(one, at(0, 60), **ERROR) for one in urls])
    assert settled_again() == 1
    assert table(store, "SELECT ended_at, failed_rounds FROM incidents") == [(None, 2)]


def test_a_late_check_of_the_day_before_reaches_the_rounds_that_were_settled(store, settled_again):
    write(store, [check(url(0), at(day), era="modern") for day in range(2)])
    analyze(store)
    store.insert("raw_checks", [check(url(0), at(), attempt=2, era="handshake")])
    assert settled_again() == 2
    assert table(store, "SELECT round, from_era FROM era_moves WHERE to_era = 'modern'") == [
        (at(1), "handshake")
    ]


def test_the_day_is_settled_again_when_a_later_plan_says_more_of_its_providers(store, settled_again):
    write(store, [check(url(n), at()) for n in range(20)])
    write(store, [check(url(n), at(0, 30), **TIMEOUT if n else UP) for n in range(20)])
    write(store, [check(url(0), at(1))])
    analyze(store)

    write(store, [check(url(1), at(1, 30))])  # Its provider has been away since the day before.
    assert settled_again() == 2

    write(store, [], unreported=[msgspec.structs.replace(entry(url(0), at(1, 60)), provider="p1.com")])
    assert settled_again() == 3
