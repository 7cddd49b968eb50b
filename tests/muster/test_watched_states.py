"""Tests the lines that the terminal prints about watched servers, from stored checks."""

from datetime import timedelta

import pytest

from muster.terminal import watched
from muster_core.runtime.settings import Settings
from tests.analytics.events.test_watched_servers import OWN, Watch
from tests.analytics.history import UP, at, check, table


@pytest.fixture
def watch(store, monkeypatch, capsys):
    """Returns a `Watch` whose `printed` gives the first words of each new line about the first server."""
    watch = Watch(store, at(0, 60))
    monkeypatch.setattr(watched, "trusted_now", lambda _: watch.now - timedelta(seconds=1))
    states = watched.WatchedStates(store, Settings())

    def printed(update=watch.analyse):
        update()
        states.tell(store)
        lines = capsys.readouterr().err.splitlines()
        watch.lines += lines
        return [line.partition("UTC  ")[2].partition(":")[0] for line in lines if OWN[0] in line]

    watch.printed, watch.lines = printed, []
    return watch


def test_a_server_that_is_still_down_after_its_window_is_in_an_outage(watch):
    watch.plan_maintenance(55)
    watch.round(OWN[:1])
    watch.round(OWN[:1])
    assert watch.printed() == ["Down for maintenance"]
    watch.round(OWN[:1])
    assert watch.printed() == ["Outage"]
    watch.plan_maintenance(55)
    watch.round(OWN[:1])
    assert watch.printed() == []


def test_an_outage_is_printed_once_and_before_the_analysis(watch):
    watch.round()
    assert watch.printed() == ["Working"]
    watch.round(OWN[:1])
    watch.round(OWN[:1])
    assert watch.printed(watch.told) == ["Outage"]
    # A hung server has no verdict yet in the rounds that are still open.
    for _ in range(2):
        watch.round(OWN[:1], tries=1)
    assert watch.printed(watch.told) == []


@pytest.mark.parametrize("failed_rounds", [2, 3])
def test_an_outage_ends_in_a_recovery_even_if_its_last_round_passes_after_all(watch, failed_rounds):
    watch.round()
    assert watch.printed() == ["Working"]
    *_, last = (watch.round(OWN[:1], closed=False) for _ in range(failed_rounds))
    assert watch.printed(watch.told) == ["Outage"]
    watch.passes_after_all(last)
    printed = watch.printed(watch.told)
    watch.round()
    watch.now += timedelta(minutes=5)
    assert printed + watch.printed() == ["Recovery"]
    assert f"The outage lasted {30 * (failed_rounds - 1) + 4} seconds." in "".join(watch.lines)


def test_an_outage_that_comes_and_goes_between_two_looks_is_printed_as_a_recovery(watch):
    watch.round()
    assert watch.printed() == ["Working"]
    for failing in (OWN[:1], OWN[:1], ()):
        watch.round(failing)
    assert watch.printed(watch.told) == ["Recovery"]
    watch.round()
    assert watch.printed() == []


@pytest.mark.parametrize(
    ("tries", "thawed", "failed_rounds"),
    [
        # At 30 seconds, the second try of the third round is answered after the fourth round has begun.
        ([[1, 22, 43], [22, 43], [43, 64], [73]], 80, 2),
        # At 10 seconds, three more rounds begin while the fourth waits.
        ([[1, 22, 43], [11, 32], [21, 42], [31, 52], [41], [51], [61]], 71, 3),
    ],
)
def test_a_hang_lasts_until_the_server_answers(store, watch, tries, thawed, failed_rounds):
    watch.round()
    began = watch.hang(tries, thawed)
    assert watch.printed(watch.told) == ["Recovery"]
    assert f"The outage lasted {thawed} seconds." in "".join(watch.lines)
    assert watch.texts[-1].endswith(f"after {thawed} seconds.")
    watch.now += timedelta(minutes=5)
    assert watch.printed() == watch.told() == []
    ended = began + timedelta(seconds=thawed)
    assert table(store, "SELECT started_at, ended_at, failed_rounds FROM outages") == [
        (began, ended, failed_rounds)
    ]


@pytest.mark.parametrize("failed_rounds", [1, 2])
def test_a_pass_that_does_not_count_does_not_date_the_recovery(store, watch, failed_rounds):
    watch.round()
    began, *_, last = (watch.round(OWN[:1], closed=False) for _ in range(failed_rounds + 1))
    assert watch.printed(watch.told) == ["Outage"]
    decision = {"round": last, "region": "b", "discounted": True, "reason": "It passes everything"}
    store.insert("round_decisions", [decision])
    store.insert("raw_checks", [check(OWN[0], last, region="b", attempt=4), check(OWN[0], last, attempt=9)])
    printed = watch.printed(watch.told)
    watch.round()
    watch.now += timedelta(minutes=5)
    assert printed + watch.printed() == ["Recovery"]
    seconds = 30 * failed_rounds + 9
    assert f"The outage lasted {seconds} seconds." in "".join(watch.lines)
    assert watch.texts[-1].endswith(f"after {seconds} seconds.")
    ends = table(store, "SELECT ended_at FROM outages")
    assert ends == [(began + timedelta(seconds=seconds),)] * (failed_rounds - 1)


@pytest.mark.parametrize("how", ["removed", "opted out"])
def test_an_outage_is_closed_when_its_server_is_no_longer_watched(watch, how):
    for _ in range(2):
        watch.round(OWN[:1])
    assert watch.printed() == ["Outage"]
    watch.remove(OWN) if how == "removed" else watch.opt_out(OWN[0])
    printed = watch.printed(watch.told)
    watch.now += timedelta(seconds=10)
    printed += watch.printed(watch.told) + watch.printed()
    assert [word for word in printed if word] == ["No longer watched"]


def test_slowness_and_its_end_are_printed_once(store, watch):
    limit = {"source": "list", "listing": OWN[0], "url": OWN[0], "every": 30, "slower_than_ms": 500}
    store.insert("listing_labels", [limit | {"changed_at": at()}])
    printed = []
    for times in ([900, 900], [900], [900], [400, 400, 400]):
        for total_ms in times:
            watch.round(OWN, UP | {"total_ms": total_ms})
        printed.append(watch.printed())
    assert printed == [["Working"], ["Slow"], [], ["Fast again"]]
