import random
import time
from collections import defaultdict
from datetime import UTC, datetime

import pytest

from analytics.build.analyze import analyze
from analytics.discounts.decisions import overrule
from dispatcher.planning.hints import DAY, Hint, due_daily, forget_lost_lists, load_hints
from dispatcher.running.retries import Past
from muster_core.records.check import FAILING, Check, ToolList
from muster_core.records.jobs import CheckSummary, KnownChains
from muster_core.records.plan import Plan, PlannedCheck

START = 1_800_000_000


def test_a_restarted_dispatcher_recalls_what_the_checks_showed(store):
    history = {
        "old": [
            {"outcome": "up", "deep": True, "era": "handshake", "tool_hash": "h"} | {"leaves_session": True},
            {"outcome": "down", "address": "192.0.2.1"},
            {"outcome": "unmeasured", "deep": True},
        ],
        "upgraded": [
            {"outcome": "up", "era": "handshake", "leaves_session": True},
            {"outcome": "up", "era": "modern", "leaves_session": False},
        ],
        "degraded": [{"outcome": "up", "era": "modern"}, {"outcome": "degraded", "era": "modern"}],
        "unreported": [None],
    }
    store.insert("raw_tool_lists", [ToolList("h", "[]")])
    for url, checks in history.items():
        for number, seen in enumerate(checks):
            at = datetime.fromtimestamp(START + number, UTC)
            store.insert("raw_planned_checks", [PlannedCheck(url, at, "a", "host", "provider")])
            if seen:
                store.insert(
                    "raw_checks", [Check(url=url, round=at, region="a", attempt=1, checked_at=at, **seen)]
                )

    assert load_hints(store, START, START + 9) == {
        "old": Hint(
            "handshake",
            "h",
            False,
            START + 1,
            True,
            "192.0.2.1",
            deep_at=START,
            planned_at=START + 2,
            checked_in=START + 2,
            turns=3,
            reached_from={"a"},
        ),
        "upgraded": Hint(
            "modern",
            None,
            True,
            0,
            False,
            planned_at=START + 1,
            checked_in=START + 1,
            turns=2,
            reached_from={"a"},
        ),
        "degraded": Hint(
            passing=False,
            failing_since=START + 1,
            planned_at=START + 1,
            checked_in=START + 1,
            turns=2,
            reached_from={"a"},
        ),
        "unreported": Hint(planned_at=START, turns=1),
    }


def test_recalling_a_few_checks_gives_what_learning_from_all_of_them_did(store):
    dice, learned, checks = random.Random(0), defaultdict(Hint), []
    for round in range(START, START + 30):
        for url in map(str, range(100)):
            at, deep = datetime.fromtimestamp(round, UTC), dice.random() < 0.1
            seen = {
                "outcome": dice.choice(["up", "gated", "degraded", "down", "unmeasured"]),
                "era": dice.choice(["unknown", "unknown", "modern", "sse"]),
                "tool_hash": dice.choice([None, None, "x", "y"]),
                "auth_kind": dice.choice([None, None, None, "none", "token", "basic"]),
                "leaves_session": dice.choice([None, None, True, False]),
            }
            found = dice.choice([None, (), ("many_tools",)])
            learned[url].learn(CheckSummary(**seen, tool_findings=found), round, deep)
            if seen["outcome"] in FAILING:  # as the round's closing does
                learned[url].failing_since = learned[url].failing_since or round
            if seen["outcome"] in ("up", "gated"):
                learned[url].note_reach(["a"])
            seen |= {"reviewed": found is not None, "review_findings": found or []}
            checks.append(Check(url=url, round=at, region="a", attempt=1, checked_at=at, deep=deep, **seen))
    store.insert("raw_checks", checks)
    store.insert("raw_tool_lists", [ToolList("x", "[]"), ToolList("y", "[]")])
    assert load_hints(store, START, START + 30) == learned


def checked(store, url, round, **seen):
    at = datetime.fromtimestamp(round, UTC)
    store.insert("raw_planned_checks", [PlannedCheck(url, at, "a", "host", "provider")])
    store.insert("raw_checks", [Check(url=url, round=at, region="a", attempt=1, checked_at=at, **seen)])


def test_the_hash_of_a_list_that_was_never_stored_is_not_recalled(store):
    checked(store, "url", START, outcome="up", tool_hash="lost")
    assert load_hints(store, START, START)["url"].tool_hash is None


def test_a_list_that_never_arrives_is_forgotten_and_costs_nothing(store):
    hints = {name: Hint() for name in ["stored", *(f"{number:032x}" for number in range(2500))]}
    for name, hint in hints.items():
        hint.learn(CheckSummary(outcome="up", tool_hash=name, tool_bytes=2**20), START, False)
    store.insert("raw_tool_lists", [ToolList("stored", "[]")])
    forget_lost_lists(store, hints)
    assert {(hint.tool_hash, hint.paid_off_at) for hint in hints.values()} == {
        ("stored", START + DAY),
        (None, START),
    }


def test_rounds_that_a_wrong_clock_dated_in_the_future_are_ignored(store):
    future = START + 400 * DAY
    checked(store, "url", START, outcome="up", era="modern")
    checked(store, "url", future, outcome="down", era="sse", deep=True)
    store.insert("raw_tool_lists", [ToolList("h", "[]", "url", future, future + DAY)])
    assert load_hints(store, START, START + 9) == {
        "url": Hint("modern", passing=True, planned_at=START, checked_in=START, turns=1, reached_from={"a"})
    }
    assert due_daily("url", future, START)


@pytest.mark.parametrize("deep", [True, False])
def test_a_check_that_got_no_turn_for_the_oauth_metadata_is_followed_by_a_deep_one(deep):
    hint = Hint(deep_at=0 if deep else START)
    hint.learn(CheckSummary(outcome="gated", deep_postponed=True), START, deep)
    assert due_daily("url", hint.deep_at, START + 1800)


def test_an_era_is_remembered_through_an_outage_but_not_once_it_hides_a_fault():
    hint = Hint("modern")
    hint.learn(CheckSummary(outcome="down", reason="refused"), START, False)
    assert hint.era == "modern"
    hint.learn(CheckSummary(outcome="degraded", reason="rpc_error"), START, False)
    assert hint.era == "unknown"


def analysed(store, start, outcomes, discounted=None):
    """Each URL's outcome, or `-` for no check, in rounds that are an hour apart."""
    rounds = [datetime.fromtimestamp(start + 3600 * number, UTC) for number in range(4)]
    planned, checks = [], []
    for url, row in outcomes.items():
        for at, outcome in zip(rounds, row.split(), strict=True):
            planned.append(PlannedCheck(url, at, "a", url, url))
            if outcome != "-":
                checks.append(Check(url=url, round=at, region="a", attempt=1, checked_at=at, outcome=outcome))
    store.insert("raw_planned_checks", planned)
    store.insert("raw_checks", checks)
    plans = [
        Plan(round=at, round_seconds=3600, planned=len(outcomes), closes_at=at, tries=1) for at in rounds
    ]
    store.insert("raw_plans", plans)
    analyze(store)
    if discounted is not None:
        overrule(store, rounds[discounted], None, discounted=True, reason="Our fault")
        analyze(store)


def test_the_first_counted_failure_since_the_last_pass_is_recalled(store):
    cases = {
        "up up up up": None,
        "down down down up": None,
        "down down down down": 0,
        "degraded - unmeasured down": 0,
        "down down gated down": 3,
        "up down down down": 2,
        "up down unmeasured -": None,
        "down up down down": 2,
    }
    start = int(time.time()) - 2 * DAY
    analysed(store, start, {row: row for row in cases}, discounted=1)
    assert {url: hint.failing_since for url, hint in load_hints(store, start, start + DAY).items()} == {
        row: 0 if number is None else start + 3600 * number for row, number in cases.items()
    }


def test_after_a_pause_it_is_recalled_who_passed_last_time(store):
    cases = {"down down down up": True, "up - unmeasured -": True, "up up up down": False, "- - - -": False}
    now = int(time.time())
    analysed(store, now - 3 * DAY, {row: row for row in cases})
    hints = load_hints(store, now - DAY, now, cases)
    assert {url: hint.past(now).passed_last_time for url, hint in hints.items()} == cases


@pytest.mark.parametrize(
    ("hint", "past"),
    [
        (Hint(), Past(new=True)),
        (Hint(passing=True), Past(passed_last_time=True)),
        (Hint(passing=False), Past(passed_last_time=True)),
        (Hint(passing=False, failing_since=START), Past(passed_last_time=True)),
        (Hint(passing=False, failing_since=START - DAY + 1), Past()),
        (Hint(passing=False, failing_since=START - DAY), Past(failing_for_long=True)),
    ],
)
def test_in_doubt_a_hint_asks_for_more_tries(hint, past):
    assert hint.past(START) == past


def test_known_chains_last_until_a_check_reports_others():
    hint, chains = Hint(), KnownChains((b"fingerprint",))
    hint.learn(CheckSummary(outcome="up", chains=chains), START, False)
    hint.learn(CheckSummary(outcome="up"), START, False)
    assert hint.chains == chains
    hint.learn(CheckSummary(outcome="unmeasured", chains=KnownChains()), START, False)
    assert hint.chains == KnownChains()
