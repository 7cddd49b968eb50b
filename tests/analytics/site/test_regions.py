"""What a status page says of a server that works from only some regions."""

import pytest

from analytics.build.analyze import analyze
from tests.analytics.history import ERROR, UP, at, check, listing, url, write
from tests.analytics.site.test_one_server import words
from tests.databases import scratch_store

REGIONS = {"e": "eu-west", "u": "us-east", "a": "ap-south", "d": "discounted", "x": "<b>x</b>"}
ROUNDS = [at(0), at(1), at(8), at(9), at(9, 30), at(9, 60)]
# Each word is a round and each letter is a try from a region. A capital letter passed.
LIMITED = {
    "fenced": "uaE E uE aE E E",
    "two_work": "uE A uE A E E",
    "newly_fenced": "U E uE uE E E",
    "fenced_today": "E E U uE uE uE",
    "hostile": "E E E xE xE E",
    "false_pass": "E E uE uE DE E",
}
NOT_SHOWN_AS_LIMITED = {
    "stray": "E E E E uE E",
    "twice_in_one_round": "E E E E uuE E",
    "pinned": "E E E eE eE E",
    "pinned_later": "uE uE E E E E",
    "outage": "E E ue ue E E",
    "discounted": "E E dE dE dE E",
    "unreliable": "E E E U uE uE",
    "fence_lifted": "uE uE uE uE E eU",
    "down_now": "uE uE uE uE E ue",
}
TRIES = LIMITED | NOT_SHOWN_AS_LIMITED
URLS = {name: url(number) for number, name in enumerate(TRIES)}


@pytest.fixture(scope="module")
def regional(clickhouse):
    checks = [
        check(
            URLS[name],
            round,
            region=REGIONS[letter.lower()],
            attempt=n,
            **(UP if letter.isupper() else ERROR),
        )
        for name, rounds in TRIES.items()
        for round, tries in zip(ROUNDS, rounds.split(), strict=True)
        for n, letter in enumerate(tries, 1)
    ]
    decision = {"region": "discounted", "discounted": True, "cause": "false_passes"}
    with scratch_store(f"{clickhouse.write}_of_module") as store:
        write(store, checks)
        store.insert("listing_spans", [listing(name, each) for name, each in URLS.items()])
        store.insert("round_decisions", [decision | {"round": round} for round in ROUNDS])
        analyze(store)
        yield store.url


@pytest.mark.parametrize(
    ("name", "working", "failing"),
    [
        ("fenced", "eu-west", "ap-south and us-east"),
        ("two_work", "ap-south and eu-west", "us-east"),
        ("newly_fenced", "eu-west", "us-east"),
        ("fenced_today", "eu-west", "us-east"),
        ("false_pass", "eu-west", "us-east"),
        ("hostile", "eu-west", "&lt;b&gt;x&lt;/b&gt;"),
    ],
)
def test_the_page_names_the_regions_beside_a_passing_state(open_site, regional, name, working, failing):
    site = open_site(regional, at(9, 61))
    assert f"This server works only from {working}. Checks from {failing} fail." in words(
        site.get(f"/status/{name}"), "state"
    )
    assert "100%" in site.get(f"/badge/{name}").text


@pytest.mark.parametrize("name", NOT_SHOWN_AS_LIMITED)
def test_weaker_evidence_earns_no_sentence(open_site, regional, name):
    state = words(open_site(regional, at(9, 61)).get(f"/status/{name}"), "state")
    assert "Measured" in state
    assert "works only from" not in state


@pytest.mark.parametrize("name", ["fenced", "fenced_today"])
def test_a_server_with_many_rounds_gets_the_same_sentence(open_site, regional, monkeypatch, name):
    site = open_site(regional, at(9, 61))
    usual = words(site.get(f"/status/{name}"), "state")
    monkeypatch.setattr("analytics.site.server.regions._MANY_ROUNDS", 0)
    assert words(site.get(f"/status/{name}"), "state") == usual


def test_a_region_whose_only_check_failed_is_named_with_the_doubt(open_site, regional):
    state = words(open_site(regional, at(9, 61)).get("/status/stray"), "state")
    assert "No check from us-east has passed." in state and "may be chance" in state


def test_a_stale_page_does_not_say_where_the_server_works(open_site, regional):
    state = words(open_site(regional, at(12)).get("/status/fenced"), "state")
    assert "too long ago" in state
    assert "works only from" not in state
