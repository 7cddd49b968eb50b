import logging
from datetime import UTC, datetime, timedelta

import pytest

from dispatcher.catalog.endpoints import resync_registries, scheduled_endpoints
from dispatcher.catalog.sources import removal, sync
from dispatcher.catalog.sources.registry import registry_source, walk
from muster_core.runtime.settings import Settings
from tests.dispatcher.catalog.loopback_registry import rows

T0 = datetime(2026, 5, 1, tzinfo=UTC)


def at(hours):
    return T0 + timedelta(hours=hours)


def add_registry(store, url, now):
    source = registry_source(url)
    walk(source, Settings())
    sync.add(store, sync.compare(store, source), now)


def resync(store, hours):
    """The numbers of the servers that are scheduled afterwards."""
    resync_registries(store, Settings(), at(hours))
    return {int(endpoint.host[1:].removesuffix(".test")) for endpoint in scheduled_endpoints(store)}


def standing(store):
    [source] = store.rows("SELECT state, synced_at FROM sources")
    return source["state"], source["synced_at"]


@pytest.fixture(autouse=True)
def _added(store, registry, caplog):
    caplog.set_level(logging.INFO)
    registry.rows = rows(range(150))
    add_registry(store, f"{registry.url}?token=hunter2", T0)
    registry.requests.clear()


def test_a_registry_is_walked_when_due_with_its_secret(store, registry, caplog):
    registry.rows = rows(range(5, 160))
    assert (resync(store, 5.9), registry.requests) == (set(range(150)), [])
    assert resync(store, 6) == resync(store, 6.1) == set(range(5, 160))
    assert [query["token"] for query in registry.requests] == ["hunter2"] * 2
    assert standing(store) == ("synced", at(6))
    assert "added: 10, retired: 5" in caplog.text
    assert "hunter2" not in caplog.text + str(store.rows("SELECT * FROM source_events"))


def test_an_incomplete_walk_adds_retires_nothing_and_is_tried_again_sooner(store, registry, caplog):
    registry.rows = rows([200, *range(1, 150)])
    registry.fault = {2: (403, {}, b"")}.get
    assert resync(store, 6) == resync(store, 6.4) == {200, *range(150)}
    assert standing(store) == ("failed", T0)
    assert "failed at page 2: HTTP 403" in caplog.text
    assert resync(store, 6.5) == {200, *range(1, 150)}


def test_a_long_retry_after_puts_off_the_next_walk(store, registry):
    registry.fault = {1: (429, {"Retry-After": 7200}, b"")}.get
    resync(store, 6)
    resync(store, 7.9)
    assert len(registry.requests) == 1
    resync(store, 8)
    assert standing(store) == ("synced", at(8))


def test_a_large_retirement_is_refused_and_additions_still_apply(store, registry, caplog):
    registry.rows = rows(range(140, 155))
    assert resync(store, 6) == set(range(155))
    assert standing(store) == ("refused", T0)
    assert "would retire 140 of its 150 endpoints" in caplog.text


def test_a_removed_url_stays_out_until_the_operator_adds_the_registry_again(store, registry):
    removal.remove(store, removal.find(store, "https://s0.test/mcp"), at(1))
    assert resync(store, 6) == set(range(1, 150))
    add_registry(store, f"{registry.url}?token=another", at(7))
    assert resync(store, 13) == set(range(150))
    assert registry.requests[-1]["token"] == "another"


def test_a_registry_removed_during_a_walk_stays_removed(store, registry):
    found = removal.find(store, f"{registry.url}/v0.1/servers?token=masked")
    registry.fault = lambda _: removal.remove(store, found, at(6))
    assert resync(store, 6) == resync(store, 60) == set()
    assert len(registry.requests) == 2


def test_a_second_dispatcher_leaves_a_walk_to_the_first(store, registry):
    registry.fault = lambda number: resync_registries(store, Settings(), at(6.1)) if number == 1 else None
    resync(store, 6)
    assert len(registry.requests) == 2
