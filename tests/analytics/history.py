"""Builds small histories of rounds in a store."""

from datetime import UTC, datetime, timedelta

from muster_core.catalog.endpoint import host_of, provider_of
from muster_core.catalog.listing import Listing
from muster_core.records.check import PASSING, Check
from muster_core.records.plan import Plan, PlannedCheck

START = datetime(2026, 3, 1, tzinfo=UTC)
REASONS = {"up": "", "gated": "login_required", "degraded": "session_lost", "down": "name_not_found"}
SPELLINGS = ["127.0.0.1", "127.1", "127.0.1", "0x7f.1", "0x7f.0.0.1", "0177.0.0.1", "0177.1", "2130706433"]
SPELLINGS += ["0x7f000001", "017700000001", "127.0.0.0x1", "127.000.000.001", "127.1.", "[::ffff:7f00:1]"]

# What a check can see.
UP = {"outcome": "up", "statuses": [200]}
GATED = {"outcome": "gated", "statuses": [401]}
ERROR = {"outcome": "down", "reason": "server_error", "statuses": [502]}
REFUSED = {"outcome": "down", "reason": "connection_refused"}
NO_NAME = {"outcome": "down", "reason": "name_not_found", "witnessed": False}
TIMEOUT = {"outcome": "down", "reason": "connect_timeout", "witnessed": False}


def at(day=0, minute=0):
    return START + timedelta(days=day, minutes=minute)


def url(provider, endpoint=0):
    return f"https://h{endpoint}.p{provider}.com/mcp"


def check(url, round, outcome="up", region="a", attempt=1, **seen):
    """Unless told otherwise, `down` is a name that does not exist, by a resolver that works."""
    seen = {
        "checked_at": round + timedelta(seconds=attempt),
        "reason": REASONS.get(outcome, "throttled"),
        "witnessed": outcome == "down",
    } | seen
    return Check(url=url, round=round, region=region, attempt=attempt, outcome=outcome, **seen)


def entry(url, round, region="a"):
    return PlannedCheck(url, round, region, host_of(url), provider_of(host_of(url)))


def listing(name, url, added_at=START, retired_at=None):
    host = host_of(url)
    return Listing(
        source="list",
        listing=name,
        url=url,
        host=host,
        provider=provider_of(host),
        added_at=added_at,
        retired_at=retired_at,
    )


def plan(store, entries, tries_of):
    store.insert("raw_planned_checks", entries)
    store.insert(
        "raw_plans",
        [
            Plan(
                round=round,
                round_seconds=60,
                planned=0,
                closes_at=round + timedelta(seconds=60),
                tries=tries_of(round),
            )
            for round in {entry.round for entry in entries}
        ],
    )


def write(store, checks, unreported=(), tries=1):
    """Store the checks with the plans that they imply. By default one failure settles, as in an import."""
    entries = [entry(c.url, c.round, c.region) for c in checks if c.attempt == 1]
    plan(store, [*entries, *unreported], lambda _: tries)
    store.insert("raw_checks", checks)


def tried(urls, rounds, see, regions="a"):
    """Up to three tries in each round, from regions in turn. `see` takes a URL and a round's number."""
    for number, round in enumerate(rounds):
        for position, endpoint in enumerate(urls):
            seen = see(endpoint, number)
            for attempt in (1,) if seen["outcome"] in PASSING else (1, 2, 3):
                region = regions[(position + number + attempt) % len(regions)]
                yield check(endpoint, round, region=region, attempt=attempt, **seen)


def half_hours(count):
    return [at(0, 30 * number) for number in range(count)]


def backdate(store):
    """As if each raw row had been stored in its own round."""
    for raw in ("raw_checks", "raw_planned_checks"):
        store.execute(f"ALTER TABLE {raw} UPDATE inserted_at = round WHERE 1 SETTINGS mutations_sync = 2")


def table(store, query, **parameters):
    return [tuple(row) for row in store.stream(query, **parameters)]
