"""Which endpoints are private when no row says so, and what an upgrade does to those of 0.2.2."""

import json

import pytest

from dispatcher.catalog.endpoints import record_scan, scheduled_endpoints
from dispatcher.catalog.opt_outs import OptOuts
from dispatcher.planning.hints import load_hints
from muster_core.catalog.listing import masking_key
from muster_core.catalog.masking import mask_of, mask_url
from muster_core.store.schema import migrate
from tests.analytics.history import at, listing
from workers.probe.net import guard

URL, OTHER = "https://notes.test/mcp", "https://other.test/mcp"
INSIDE, OUTSIDE = "10.1.2.3", "93.184.216.34"


def private(store):
    return {url for (url,) in store.stream("SELECT url FROM private_urls")}


def config(**entry):
    return json.dumps({"mcpServers": {"notes": {"url": URL} | entry}})


def checked(store, *hours, url=URL, **fields):
    """Stores a check for each hour. Nothing is probed."""
    rows = [{"url": url, "round": at(0, 60 * hour), "attempt": 1, "outcome": "up"} | fields for hour in hours]
    store.insert("raw_checks", rows)


def upgrade(store):
    store.execute("ALTER TABLE schema_migrations DELETE WHERE version = 32 SETTINGS mutations_sync = 2")
    migrate(store)


def test_an_entry_of_a_config_is_private_while_it_does_not_say_public(store, add):
    for entry, hidden in (({}, {URL}), ({"public": True}, set()), ({}, {URL})):
        add(config(**entry), at())
        assert private(store) == hidden


def test_a_table_can_publish_an_entry_of_a_config_that_has_no_headers(store, add, read):
    record_scan(store, store, [read(config())], at())
    assert private(store) == {URL}
    add(f"url,public\n{URL},yes", at())
    record_scan(store, store, [read(config())], at(0, 1))
    assert private(store) == set()
    record_scan(store, store, [read(config(headers={"X-Team": "ops"}))], at(0, 2))
    assert private(store) == {URL}


def test_an_internal_host_is_private_before_any_check_and_again_when_its_row_stops_saying_public(store, add):
    hosts = (INSIDE, "[fd00::1]", "localhost:8080", "wiki", "wiki.corp", "db.svc.cluster.local")
    inside = {f"http://{host}/mcp" for host in hosts}
    urls = [*inside, URL, f"http://{OUTSIDE}/mcp", "http://[2606:2800::1]/mcp"]
    for word, hidden in (("", inside), ("yes", set()), ("", inside)):
        add("url,public\n" + "".join(f"{url},{word}\n" for url in urls), at())
        assert private(store) == hidden


@pytest.mark.parametrize(
    "seen",
    [{"address": INSIDE, "connect_ms": 1}, {"address": INSIDE}, {"reason": "address_refused"}],
    ids=["reached", "dead", "refused"],
)
def test_a_name_that_resolves_inside_is_private_even_after_an_odd_answer_and_the_expiry(store, add, seen):
    add(f"{URL}\n{OTHER}", at())
    checked(store, 0, 1, **seen)
    checked(store, 50, address=OUTSIDE, connect_ms=1)
    checked(store, 0, url=OTHER, reason="dns_nxdomain")
    store.execute("TRUNCATE TABLE raw_checks")
    assert private(store) == {URL}


def test_one_odd_answer_hides_a_public_server_only_if_it_was_followed_and_then_for_a_day(store, add):
    add(URL, at())
    checked(store, 0, 1, 2, address=OUTSIDE, connect_ms=1)
    checked(store, 3, reason="address_refused")
    assert private(store) == set()
    checked(store, 4, address=INSIDE, connect_ms=1)
    checked(store, 27, address=OUTSIDE, connect_ms=1)
    assert private(store) == {URL}
    checked(store, 28, address=OUTSIDE, connect_ms=1)
    assert private(store) == set()


def test_what_the_public_registry_lists_is_private_only_once_it_is_reached_inside(store):
    row = listing("a", URL)
    row.source = "registry"
    store.insert("listing_spans", [row])
    checked(store, 0, reason="address_refused")
    assert private(store) == set()
    checked(store, 1, address=INSIDE, connect_ms=1)
    assert private(store) == {URL}


@pytest.mark.parametrize(("source", "hidden"), [("import", {URL}), ("import:opaque-1", set())])
def test_imported_checks_publish_no_internal_server_unless_an_export_has_done_so(store, add, source, hidden):
    add(URL, at())
    checked(store, 0, address=INSIDE, connect_ms=1)
    row = listing(URL, URL)
    row.source = source
    store.insert("listing_spans", [row])
    assert private(store) == hidden


def test_the_store_and_the_probe_agree_on_what_is_public(store):
    networks = [*guard._NOT_PUBLIC, guard._GLOBAL_UNICAST, guard._NAT64]
    edges = [edge for network in networks for edge in (network[0], network[-1])]
    near = {type(edge)((int(edge) + step) % 2**edge.max_prefixlen) for edge in edges for step in (-1, 0, 1)}
    wrapped = [f"{prefix}{one}" for one in (INSIDE, OUTSIDE) for prefix in ("::ffff:", "64:ff9b::")]
    addresses = [*map(str, near), *wrapped, "::1", "fe80::1%eth0", ""]
    store.insert("endpoint_addresses", [{"url": URL, "address": address} for address in addresses])
    stored = dict(store.stream("SELECT address, internal FROM endpoint_addresses"))
    assert stored == {address: not guard.is_allowed(address, []) for address in addresses}


def test_an_upgrade_makes_old_configs_and_internal_servers_private(store):
    sources = {
        "/p/.mcp.json": "notes",
        "scan:/p/config.toml": "notes",
        "/p/internal.csv": "notes",
        "/p/servers.csv": "notes",
        "/p/reply.json": "com.example/notes",
    }
    rows = [listing(name, f"{URL}/{number}") for number, name in enumerate(sources.values())]
    for row, source in zip(rows, sources, strict=True):
        row.source = source
    store.insert("listing_spans", rows)
    checked(store, 0, url=rows[2].url, address=INSIDE, connect_ms=1)
    store.execute("TRUNCATE TABLE endpoint_addresses")
    upgrade(store)
    assert private(store) == {row.url for row in rows[:3]}


@pytest.mark.parametrize("rest", ["", "&token=opensesame"])
@pytest.mark.parametrize("public", [False, True])
def test_an_upgrade_unmasks_a_setting_and_keeps_one_history(store, add, read, rest, public):
    real, key = f"{URL}?auth=required{rest}", masking_key(store)
    new = mask_url(real, key)
    old = new.replace("required", mask_of("required", key))
    content = f"url,regions,public\n{real},eu,{'yes' * public}"
    row = listing(old, old)
    row.source = read(content).name
    access = {"login": {"url_key": True}, "regions": ["eu"]} | ({"public": True} if public else {})
    own = {"source": row.source, "listing": old, "url": old, "changed_at": at()}
    store.insert("listing_spans", [row])
    store.insert("secret_urls", [{"url": old, "secret_url": real}])
    store.insert("listing_access", [own | {"access": json.dumps(access)}])
    store.insert("raw_privacy", [{"url": old, "private": not public, "changed_at": at()}])
    checked(store, 0, url=old, outcome="degraded", reason="credentials_refused")

    for _ in range(2):
        upgrade(store)
        (endpoint,) = scheduled_endpoints(store)
        assert (endpoint.url, endpoint.secret_url) == (new, real if rest else None)
        assert (endpoint.access.login.has_credentials, endpoint.access.regions) == (bool(rest), ("eu",))
        assert load_hints(store, 0, at(1).timestamp(), [new])[new].key_worked == bool(rest)
        changes = add(content, at(1))
        assert not (changes.added or changes.retired or changes.altered)
        assert store.rows("SELECT url FROM checks UNION ALL SELECT url FROM listings") == [{"url": new}] * 2
        assert private(store) == (set() if public else {new})


def test_an_opt_out_follows_a_url_that_is_unmasked(store):
    real = f"{URL}?country_code=us"
    old = f"{URL}?country_code={mask_of('us', masking_key(store))}"
    store.insert("listing_spans", [listing("a", old)])
    store.insert("secret_urls", [{"url": old, "secret_url": real}])
    store.insert("raw_opt_outs", [{"target": old, "origin": "operator", "changed_at": at()}])
    upgrade(store)
    assert OptOuts(store).by_operator(real) and not scheduled_endpoints(store)
