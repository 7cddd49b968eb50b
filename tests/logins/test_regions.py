from msgspec.structs import replace

from muster_core.catalog.access import Access, Login
from muster_core.method.tries import DAY
from muster_core.records.jobs import CheckSummary
from tests.dispatcher.running.test_schedule import DOWN, START, UP, Fleet, providers

NO_NAME = CheckSummary(outcome="down", reason="name_not_found", silent=True, witnessed=True)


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


def test_a_name_that_only_one_region_resolves_passes_every_round():
    fleet, seen = Fleet(providers(1), "abcde"), []
    for number in range(12):
        if number:
            fleet.open(START + 1800 * number)
        seen.append([region for _, region, _ in fleet.finish(lambda at, _: UP if at == "c" else NO_NAME)])
    assert all(regions[-1] == "c" for regions in seen)
    assert sum(regions == ["c"] for regions in seen[-5:]) >= 4

    fleet.open(START + DAY + 1800 * 12)
    assert fleet.finish(lambda at, _: UP if at == "c" else NO_NAME)[0][1] != "c"
    fleet.open(START + DAY + 1800 * 13)
    outage = fleet.finish(lambda *_: NO_NAME)
    assert [(region, job.last_region) for _, region, job in outage] == [("c", True)] * 3
