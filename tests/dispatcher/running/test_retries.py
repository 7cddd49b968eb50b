import itertools

import pytest

from dispatcher.running.retries import (
    MOST_TRIES,
    Outlook,
    Past,
    Try,
    has_failed,
    next_regions,
    try_of,
    witness_of,
)
from muster_core.records.jobs import CheckSummary

NEW, PASSED, DEAD = Past(), Past(passed_last_time=True), Past(failing_for_long=True)


def tries(text):
    """Such as `a:reply b:silence:name`, with the witness that a try lacks."""
    return tuple(Try(*word.split(":")) for word in text.split())


def outlook(live="abc", healthy=None, cut_off="", doubted="", witnesses=()):
    healthy = healthy or [region for region in live if region not in cut_off]
    return Outlook(
        tuple(live), tuple(healthy), frozenset(doubted + cut_off), frozenset(cut_off), frozenset(witnesses)
    )


@pytest.mark.parametrize(
    ("outcome", "reason", "flags", "expected", "shows"),
    [
        ("up", "", "", "a:pass", "reply name"),
        ("gated", "login_required", "", "a:pass", "reply name"),
        ("degraded", "rpc_error", "", "a:reply", "reply name"),
        ("down", "connection_refused", "", "a:reply", "reply name"),
        ("down", "invalid_url", "", "a:reply", "name"),
        ("down", "read_timeout", "silent", "a:silence:reply", "name"),
        ("down", "read_timeout", "silent witnessed", "a:silence", "name"),
        ("down", "name_not_found", "silent", "a:silence:name", ""),
        ("unmeasured", "resolver_unreachable", "silent", "a:lost", ""),
        ("unmeasured", "probe_stalled", "", "a:lost", ""),
        ("unmeasured", "edge_blocked", "", "a:blocked", ""),
        ("unmeasured", "unexplained_refusal", "", "a:blocked", ""),
        ("unmeasured", "throttled", "", "a:closed", ""),
        ("unmeasured", "address_refused", "", "a:closed", ""),
    ],
)
def test_what_a_check_shows_of_its_server_and_of_our_path(outcome, reason, flags, expected, shows):
    seen = CheckSummary(outcome=outcome, reason=reason, **dict.fromkeys(flags.split(), True))
    assert try_of("a", seen) == tries(expected)[0]._replace(refused=reason == "connection_refused")
    assert witness_of(seen, named=True) == shows.split()
    assert witness_of(seen, named=False) == shows.replace("name", "").split()


@pytest.mark.parametrize(
    ("so_far", "past", "regions", "fit"),
    [
        ("a:pass", PASSED, outlook(), ""),
        ("a:reply b:pass", PASSED, outlook(), ""),
        # Two failures from two regions, three in silence after a pass, one after a day.
        ("a:reply", PASSED, outlook(), "bc"),
        ("a:reply b:reply", PASSED, outlook(), ""),
        ("a:silence b:reply", PASSED, outlook(), ""),
        ("a:silence b:silence", NEW, outlook(), ""),
        ("a:silence b:silence", PASSED, outlook(), "c"),
        ("a:silence b:silence c:silence", PASSED, outlook(), ""),
        ("a:silence b:silence", PASSED, outlook("ab"), "ab"),
        ("a:silence", DEAD, outlook(), ""),
        ("a:reply", NEW, outlook("a"), "a"),
        ("a:reply a:reply", NEW, outlook("a"), ""),
        ("a:reply", NEW, outlook(healthy="ac"), "c"),
        # One region's word stands once the others have tried.
        ("a:reply a:reply", NEW, outlook(healthy="ab"), "b"),
        ("a:reply a:reply", NEW, outlook(healthy="a"), "bc"),
        ("a:reply b:lost a:reply", NEW, outlook("ab"), ""),
        # What is lost is made again.
        ("a:lost", DEAD, outlook(), "bc"),
        ("a:lost a:lost", NEW, outlook("a"), "a"),
        ("a:lost b:lost c:lost", NEW, outlook(), ""),
        ("a:lost b:lost c:reply", NEW, outlook(), "ab"),
        ("a:silence:name", DEAD, outlook(), "bc"),
        ("a:silence:name", DEAD, outlook(witnesses=[("a", "reply"), ("b", "name")]), "bc"),
        ("a:silence:name", DEAD, outlook(witnesses=[("a", "name")]), ""),
        ("a:silence:reply a:silence:reply a:silence:reply", NEW, outlook("a"), ""),
        ("a:pass", PASSED, outlook(cut_off="a"), "bc"),
        ("a:reply b:reply", PASSED, outlook(cut_off="a"), "c"),
        ("a:pass", PASSED, outlook(doubted="abc"), ""),
        # A server that turns us away is not pressed.
        ("a:blocked", PASSED, outlook(), "bc"),
        ("a:blocked", PASSED, outlook("a"), ""),
        ("a:blocked b:blocked", PASSED, outlook(), ""),
        ("b:blocked a:reply", NEW, outlook("ab"), "a"),
        ("a:closed", PASSED, outlook(), ""),
        ("a:reply b:closed", PASSED, outlook(), ""),
        ("a:reply" + " a:lost" * 4, NEW, outlook("a"), "a"),
        ("a:reply" + " a:lost" * 5, NEW, outlook("a"), ""),
    ],
)
def test_where_the_next_try_goes(so_far, past, regions, fit):
    assert next_regions(tries(so_far), past, regions) == tuple(fit)


@pytest.mark.parametrize("past", [NEW, PASSED, DEAD])
def test_a_server_that_is_down_is_confirmed_whatever_one_region_of_three_sees(past):
    for at_a, elsewhere in itertools.product(["lost", "silence:name", "blocked"], ["reply", "silence"]):
        paths = [tries(f"a:{at_a}")]
        for path in paths:
            fit = next_regions(path, past, outlook())
            paths += [path + tries(f"{region}:{at_a if region == 'a' else elsewhere}") for region in fit]
            if not fit:
                failed = [one.region for one in path if one.region != "a"]
                needed = 1 if past == DEAD else 3 if (past, elsewhere) == (PASSED, "silence") else 2
                assert (len(failed), len({*failed})) == (needed, min(needed, 2)) and len(path) <= MOST_TRIES


@pytest.mark.parametrize("regions", ["ab", "abc", "abcd"])
@pytest.mark.parametrize("elsewhere", ["lost", "silence:name", "blocked"])
def test_a_server_that_only_one_region_can_measure_is_confirmed_from_there(regions, elsewhere):
    paths = [tries("a:silence")]
    for path in paths:
        fit = next_regions(path, PASSED, outlook(regions))
        paths += [path + tries(f"{region}:{'silence' if region == 'a' else elsewhere}") for region in fit]
        if not fit:
            assert (path.count(Try("a", "silence")), {one.region for one in path}) == (3, {*regions})


@pytest.mark.parametrize(
    ("so_far", "regions", "failed"),
    [
        ("a:reply", outlook(), True),
        ("a:silence", outlook(), True),
        ("a:silence:name", outlook(), False),
        ("a:lost b:blocked c:closed", outlook(), False),
        ("a:silence", outlook(doubted="a"), False),
        ("a:silence b:silence", outlook(cut_off="a"), True),
    ],
)
def test_only_a_failure_that_will_count_starts_the_day(so_far, regions, failed):
    assert has_failed(tries(so_far), regions) == failed
