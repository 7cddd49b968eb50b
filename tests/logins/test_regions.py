import pytest
from msgspec.structs import replace

from muster_core.catalog.access import Access, Login, OAuthClient, Token
from muster_core.method.tries import DAY
from muster_core.records.jobs import CheckSummary
from tests.dispatcher.running.test_schedule import DOWN, START, UP, Fleet, providers

NO_NAME = CheckSummary(outcome="down", reason="name_not_found", silent=True, witnessed=True)
REFUSED = CheckSummary(outcome="down", reason="connection_refused")


def pinned(*regions):
    access = Access(login=Login(headers={"X-Key": "secret"}), regions=regions)
    fleet = Fleet(providers(20), "abc")
    fleet.finish(lambda *_: UP)
    fleet.endpoints = [replace(endpoint, access=access) for endpoint in fleet.endpoints]
    fleet.open(START + 1800)
    return fleet


def test_credentials_go_only_to_the_regions_of_their_row():
    sent = pinned("b").finish(lambda *_: DOWN)
    assert [(region, job.last_region) for _, region, job in sent] == [("b", True)] * 40
    assert pinned("gone").finish(lambda *_: UP) == []


def test_a_token_goes_with_later_checks_from_any_region():
    client, token = OAuthClient(id="a", secret="b", token_url="c"), Token(value="t", client="", ends_at=0)
    fleet = Fleet(providers(1))
    fleet.endpoints[0].access = Access(login=Login(oauth=client))
    fleet.finish(lambda *_: replace(UP, token=token))
    fleet.open(START + 1800)
    assert {(region, job.token) for _, region, job in fleet.finish(lambda *_: DOWN)} == {
        ("a", token),
        ("b", token),
    }


def test_what_only_looks_like_a_key_counts_as_one_once_it_has_worked():
    fleet = Fleet(providers(2))
    own, listed = fleet.endpoints
    own.secret_url, listed.secret_url, listed.published = "https://a.test/key", "https://b.test/key", True
    assert [job.login for _, _, job in fleet.finish(lambda *_: UP)] == [None, None]
    fleet.open(START + 1800)
    logins = {job.url: job.login for _, _, job in fleet.finish(lambda *_: UP)}
    assert logins == {own.url: Login(url_key=True), listed.url: None}


def test_regions_that_lack_all_the_names_of_a_list_stop_checking_it():
    fleet = Fleet(providers(30), "abc")
    for number in range(1, 7):
        sent = fleet.finish(lambda at, _: UP if at == "c" else NO_NAME)
        fleet.open(START + 1800 * number)
    assert {hint.hidden_from for hint in fleet.schedule.hints.values()} == {frozenset("ab")}
    assert sum(region == "c" for _, region, _ in sent) == 30


@pytest.mark.parametrize(("elsewhere", "needed"), [(NO_NAME, 3), (REFUSED, 2)])
def test_a_server_that_only_one_region_reaches_passes_every_round(elsewhere, needed):
    fleet, seen = Fleet(providers(1), "abcde"), []
    for number in range(12):
        if number:
            fleet.open(START + 1800 * number)
        seen.append([region for _, region, _ in fleet.finish(lambda at, _: UP if at == "c" else elsewhere)])
    assert all(regions[-1] == "c" for regions in seen)
    assert sum(regions == ["c"] for regions in seen[-5:]) >= 4

    fleet.open(START + DAY + 1800 * 12)
    assert fleet.finish(lambda at, _: UP if at == "c" else elsewhere)[0][1] != "c"
    fleet.open(START + DAY + 1800 * 13)
    outage = fleet.finish(lambda *_: elsewhere)
    assert [(region, job.last_region) for _, region, job in outage] == [("c", True)] * needed
