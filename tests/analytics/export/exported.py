"""A history with something in every table, and ways to read its export."""

import json
from contextlib import contextmanager

import duckdb
import msgspec

from analytics.build.analyze import analyze
from analytics.export.daily import export_now
from analytics.importing.exports import import_export
from tests.analytics.history import at, check, entry, listing, table, url, write
from tests.databases import reused_store

NOW = at(3)
SHY = "https://mcp.shy-corp.com/private"
NEIGHBOURS = ["https://shared.p50.com/open", "https://other.p50.com/mcp"]
SHY_NEIGHBOUR = "https://shared.p50.com/shy-path"
FORMULA = '=HYPERLINK("http://example.com", "ü")'


def seen(endpoint, number):
    mark = "shy" if "shy" in endpoint else "open"
    return {
        "era": "modern",
        "protocol_version": "2026-07-28",
        "total_ms": 80 + number,
        "server_name": f"{mark} server",
        "server_version": f"{mark} 1",
        "address": "203.0.113.77" if mark == "shy" else "192.0.2.1",
        "certificate_expires_at": at(15, 61),
        "steps": ["discover", "tools"],
        "statuses": [200, None],
        "described": True,
        "dual_era": False,
        "capabilities": ["tools", "vendor-wide"],
        "extensions": [f"com.{mark}/pay"],
        "cache_scope": f"{mark} scope",
        "certificate_issuer": "Issued by shy-corp.com" if endpoint == url(5) else f"{mark} authority",
        "tool_count": 1,
        "tool_hash": f"{mark}-hash-{number > 2}",
    }


def fill(store):
    """Two days. Region b has a blackout, a provider goes down, and an operator discounts a round."""
    urls = [url(provider) for provider in range(14)] + [SHY, f"{SHY}2", f"{SHY}3", SHY_NEIGHBOUR, *NEIGHBOURS]
    rounds = [at(day, minute) for day in (0, 1) for minute in (0, 30, 60, 90)]
    checks = []
    for number, round in enumerate(rounds):
        for position, endpoint in enumerate(urls):
            region = "ab"[(position + number) % 2]
            down = (endpoint.startswith(SHY) or endpoint == url(0)) and number in (3, 4, 5)
            if down or (number, region) == (2, "b"):
                # A neighbour's text can name it too.
                target = SHY if number % 2 else "https://login.example/?next=https%3A%2F%2Fmcp.shy-corp.com"
                words = {"detail": "no answer from mcp.shy-corp.com.", "redirect_target": target}
                checks.append(check(endpoint, round, "down", region, **words))
            else:
                checks.append(check(endpoint, round, "up", region, **seen(endpoint, number)))
    write(store, checks, unreported=[entry(url(20), at(1))])
    # Their addresses are reserved for documentation, and so are not public.
    store.insert("raw_privacy", [{"url": each, "private": False, "changed_at": at()} for each in urls])
    names = {SHY: "com.shy/server", url(1): "com.shy/server", url(2): FORMULA}
    listings = [listing(names.get(u, u), u) for u in urls] + [listing("gone", url(30), at(0), at(1, 5))]
    store.insert("listing_spans", [msgspec.structs.replace(row, source="/home/me/a.csv") for row in listings])
    store.insert(
        "raw_tool_lists",
        [
            {"tool_hash": f"{mark}-hash-{later}", "tools": json.dumps([{"name": f"{mark}_{later}"}])}
            for mark in ("shy", "open")
            for later in (False, True)
        ],
    )
    record = {"source": "registry", "listing": "com.shy/server", "seen_at": at(), "version": "shy 1"}
    record |= {"repository": "https://git.example/shy", "published_at": at(-3, 61)}
    store.insert("raw_registry_entries", [record | {"urls": [SHY, url(1)], "transports": ["sse", "sse"]}])
    decision = {"round": at(1, 90), "region": "a", "discounted": True, "reason": "shy-corp.com blocked us"}
    store.insert("round_decisions", [decision])


def opt_out(store, *targets, lifted=False):
    rows = [{"target": t, "origin": "operator", "lifted": lifted, "changed_at": NOW} for t in targets]
    store.insert("raw_opt_outs", rows)


def export(store, folder, licence="CC-BY-4.0", now=NOW, only=None):
    published = []
    export_now(store, folder, licence, now, only, published.append)
    return [(one.day.day, one.revision, one.changed) for one in published]


def index(folder):
    return json.loads((folder / "index.json").read_text())


def day_folder(folder, position=-1):
    return folder / index(folder)["days"][position]["path"]


def query(text, *parameters):
    with duckdb.connect() as connection:
        return connection.execute(text, parameters).fetchall()


def all_text(folder):
    """Every file under the folder, with Parquet unpacked."""
    return "\n".join(
        str(query("SELECT COLUMNS(*)::VARCHAR FROM read_parquet(?)", str(path)))
        if path.suffix == ".parquet"
        else path.read_text()
        for path in folder.rglob("*")
        if path.is_file()
    )


@contextmanager
def other_store(store):
    with reused_store(f"{store.url}_other") as other:
        yield other


@contextmanager
def rebuilt(store, folder):
    with other_store(store) as other:
        assert import_export(other, folder).caveats == []
        analyze(other)
        yield other


def totals(store):
    """The figures, less the names that an opt-out hides."""
    queries = (
        "SELECT * FROM uptime_bands",
        "SELECT * EXCEPT value FROM census",
        "SELECT * EXCEPT operator_reason FROM rounds",
        "SELECT * EXCEPT url FROM uptime_30d",
        "SELECT * EXCEPT url FROM outages",
        "SELECT * EXCEPT provider FROM incidents",
        "SELECT * FROM region_latency",
        "SELECT round FROM tool_changes",
        "SELECT * EXCEPT url FROM verdicts",
        "SELECT * EXCEPT url FROM endpoint_latency",
    )
    return {text: sorted(table(store, text), key=repr) for text in queries}
