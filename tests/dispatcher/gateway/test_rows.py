"""The gateway stores a region's row only if that check was given to that region."""

import time
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from dispatcher.gateway import tokens
from muster_core.errors import BadData
from muster_core.joining.permits import Permitted, permit_for
from muster_core.records.check import Check, ToolList, hash_of_tools
from muster_core.records.plan import Plan
from muster_core.store.client import json_lines
from muster_core.store.spool import Spool

pytestmark = pytest.mark.service

URL = "http://listed.test/mcp"
ROUND = int(time.time()) + 3600
"""This round begins after the test's store got permits."""


def check_by(region, round=ROUND, **fields):
    at = datetime.fromtimestamp(round, UTC)
    return replace(
        Check(url=URL, round=at, region=region.name, attempt=1, checked_at=at, outcome="up"), **fields
    )


def permit_of(centre, region):
    return permit_for(tokens.valid_grants(centre.store)[region.name].permit_key, URL, ROUND, 1)


def send(region, row, table="raw_checks"):
    region.store.insert_lines(table, json_lines([row]))


def stored(centre, *regions):
    query = "SELECT count() FROM checks WHERE region IN {regions:Array(String)}"
    return centre.store.value(query, regions=[region.name for region in regions])


def test_only_the_check_that_was_given_is_stored(centre):
    region, other = centre.join(), centre.join()
    permit, given = permit_of(centre, region), check_by(region)
    not_given = [
        replace(given, url="http://unlisted.test/mcp"),
        replace(given, attempt=2),
        check_by(region, ROUND + 1),
        check_by(other),
    ]
    rows = [Permitted(permit, 1, row) for row in not_given]
    rows += [given, Permitted("", 1, given), Permitted("é", 1, given), {"permit": permit}, [], "text"]
    rows += [Permitted(permit_of(centre, other), 1, row) for row in (given, check_by(other))]
    rows.append(Permitted(permit, 1, replace(given, round="0001-01-01T00:00:00")))
    for row in rows:
        with pytest.raises(BadData, match=f"refused a row of region {region.name}"):
            send(region, row)
    assert stored(centre, region, other) == 0
    send(region, Permitted(permit, 1, given))
    assert stored(centre, region) == 1


@pytest.mark.parametrize("field", ["checked_at", "certificate_expires_at"])
@pytest.mark.parametrize("date", ["9999-12-31T23:59:00-23:00", "0001-01-01T00:00:00+23:00"])
def test_a_date_that_could_not_be_read_back_is_refused(centre, field, date):
    region = centre.join()
    with pytest.raises(BadData, match="impossible date"):
        send(region, Permitted(permit_of(centre, region), 1, check_by(region, **{field: date})))


def test_a_tool_list_needs_a_permit_and_must_match_its_hash(centre):
    region, tools = centre.join(), '[{"name":"search"}]'
    permit, given = permit_of(centre, region), ToolList(hash_of_tools(tools.encode()), tools, URL, ROUND)
    for row in (replace(given, tools="[]"), replace(given, url="http://unlisted.test/mcp")):
        with pytest.raises(BadData):
            send(region, Permitted(permit, 1, row), "raw_tool_lists")
    send(region, Permitted(permit, 1, given), "raw_tool_lists")
    query = "SELECT groupArray(tools) FROM raw_tool_lists WHERE tool_hash = {hash:String}"
    assert centre.store.value(query, hash=given.tool_hash) == [tools]


def test_a_refused_row_is_set_aside_while_the_good_row_beside_it_is_stored(centre):
    region = centre.join()
    spool, permit = Spool(region.store, region.settings, "worker"), permit_of(centre, region)
    spool.write("raw_checks", [Permitted(permit, 1, check_by(region, attempt=number)) for number in (2, 1)])
    spool.drain()
    assert (stored(centre, region), spool.size()) == (1, 0)
    assert spool.set_aside_notice().startswith("1 spool file is set aside")


def test_a_row_that_was_spooled_under_an_earlier_token_is_stored(centre):
    region = centre.join()
    row = Permitted(permit_of(centre, region), 1, check_by(region))
    tokens.revoke(centre.store, region.name)
    send(centre.join(region.name), row)
    assert stored(centre, region) == 1


def test_rows_without_permits_are_stored_only_for_old_rounds_of_old_regions(centre):
    veteran, newcomer, old_round = centre.join("veteran"), centre.join(), int(time.time()) - 86_400
    for region, round in ((veteran, ROUND), (newcomer, old_round)):
        with pytest.raises(BadData, match="not given"):
            send(region, check_by(region, round))
    send(veteran, check_by(veteran, old_round))
    assert (stored(centre, veteran), stored(centre, newcomer)) == (1, 0)


def test_a_result_of_a_closed_round_cannot_be_replaced_but_a_missing_one_still_arrives(centre):
    region, start = centre.join(), int(time.time()) - 7200
    key, at = tokens.valid_grants(centre.store)[region.name].permit_key, datetime.fromtimestamp(start, UTC)

    def report(attempt, outcome, seconds):
        checked_at = datetime.fromtimestamp(start + seconds, UTC)
        row = check_by(region, start, attempt=attempt, outcome=outcome, checked_at=checked_at)
        send(region, Permitted(permit_for(key, URL, start, attempt), attempt, row))

    report(1, "down", 10)
    centre.store.insert("raw_plans", [Plan(round=at, round_seconds=60, planned=1, closes_at=at)])
    report(1, "up", 1)
    report(2, "down", 20)
    query = "SELECT attempt, toString(outcome) FROM checks WHERE region = {region:String} ORDER BY attempt"
    assert [*map(tuple, centre.store.stream(query, region=region.name))] == [(1, "down"), (2, "down")]
