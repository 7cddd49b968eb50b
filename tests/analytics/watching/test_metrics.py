import json
from datetime import timedelta

import pytest
from msgspec.structs import replace
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from analytics.build.analyze import analyze
from analytics.watching.metrics import WatchedServers
from dispatcher.catalog.opt_outs import set_opt_outs
from muster_core.errors import BadInput, MusterError
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from tests.analytics.history import ERROR, at, check, entry, listing, url, write
from tests.dispatcher.catalog.conftest import add, read
from tests.ports import reserved_port

__all__ = ["add", "read"]


def scrape(watched):
    families = text_string_to_metric_families(generate_latest(watched).decode())
    return [sample for family in families for sample in family.samples]


def values(watched, now):
    """By listing, and by the series' name without its prefix."""
    watched.refresh(now)
    found = {}
    for sample in scrape(watched):
        found.setdefault(sample.labels.get("listing"), {})[sample.name.split("_", 2)[2]] = sample.value
    return found


def test_latency_comes_from_no_discounted_region_and_no_lagging_worker(store, add):
    add(f"name,url\nwell,{url(0)}", at(0))
    write(store, [check(url(0), at(1), region="b", total_ms=5), check(url(0), at(1), attempt=2)])
    decision = {"round": at(1), "region": "b", "discounted": True, "cause": "false_passes"}
    store.insert("round_decisions", [decision])
    analyze(store)
    found = values(WatchedServers(store, Settings(watch="*")), at(1, 1))["well"]
    assert (found["up"], found.get("latency_seconds")) == (1, None)


def test_each_series_follows_the_verdicts_and_goes_when_they_are_stale(store, add):
    names = ["well", "down", "lost", "slow", "never"]
    rows = [f"{name},{url(n)},{'slow' * (name == 'slow')}" for n, name in enumerate(names)]
    add("\n".join(["name,url,tier", *rows]), at(0))
    watched = WatchedServers(store, Settings(watch="*"))
    assert values(watched, at(0, 1))["never"] == {"stale": 0}

    tools = {"a": "One", "b": "Two 1", "c": "Two 2"}
    lists = [
        {"tool_hash": key, "tools": json.dumps([{"name": "t", "description": d}])} for key, d in tools.items()
    ]
    store.insert("raw_tool_lists", lists)
    starts = [at(1, -1), at(1, 0), at(1, 1)]
    seen = {"certificate_expires_at": at(9)}
    checks = [check(url(0), starts[n], total_ms=50 * n, tool_hash="abc"[n], **seen) for n in range(3)]
    checks += [check(url(1), starts[0], total_ms=9), *(check(url(1), start, **ERROR) for start in starts[1:])]
    checks += [*(check(url(2), start, **ERROR) for start in starts[:2]), check(url(3), starts[0])]
    write(store, checks, unreported=[entry(url(2), starts[2])])
    analyze(store)

    changed = {"tools_changed_timestamp_seconds": at(1, 1).timestamp()}
    certificate = {"certificate_expiry_timestamp_seconds": at(9).timestamp()}
    assert values(watched, at(1, 4)) == {
        None: {"series": 35, "limit": 10_000, "unmatched_entries": 0},
        "well": {"up": 1, "failed_rounds": 0, "stale": 0, "uptime_ratio": 1, "latency_seconds": 0.1}
        | changed
        | certificate,
        "down": {"up": 0, "failed_rounds": 2, "stale": 0, "uptime_ratio": 1 / 3},
        "lost": {"failed_rounds": 2, "stale": 0, "uptime_ratio": 0},
        "slow": {"up": 1, "failed_rounds": 0, "stale": 0, "uptime_ratio": 1},
        "never": {"stale": 1},
    }
    later = values(watched, at(1, 5) + timedelta(seconds=1))
    assert later["well"] == {"stale": 1, "uptime_ratio": 1} | changed
    assert (later["down"], later["slow"]["up"]) == ({"stale": 1, "uptime_ratio": 1 / 3}, 1)


def test_listings_are_chosen_by_name_url_or_source_and_carry_their_labels(store, add, tmp_path, caplog):
    secret = f"{url(2)}?api_key=s3cr3t-t0k3n"
    ours = f"""name,url,labels\na,{url(0)},"team=search; note=say ""hi"" \\"\n"""
    add(f"{ours}b,{url(1)},\n,{secret},k=s3cr3t-t0k3n", at(0), "ours.csv")
    add(f"name,url,labels\na,{url(3)},team=other\nb,{url(1)},team=ads\nout,{url(4)},", at(0, 1), "theirs.csv")
    set_opt_outs(store, "operator", [url(4)], [], at(0))
    masked = store.value("SELECT url FROM {secrets}.secret_urls")

    def chosen(watch):
        watched = WatchedServers(store, Settings(watch=watch))
        watched.refresh(at(0, 2))
        assert "s3cr3t" not in str(scrape(watched)) + caplog.text
        return {(one.labels.pop("listing"), one.labels.pop("url")): one.labels for one in scrape(watched)[3:]}

    a = {("a", url(0)): {"team": "search", "note": 'say "hi" \\'}}
    assert chosen("a") == a
    assert chosen(f" {secret} , b") == {(masked, masked): {"k": "masked"}, ("b", url(1)): {"team": "ads"}}
    assert chosen("theirs.csv").keys() == {(url(3), url(3)), ("b", url(1))}
    assert chosen(f"{tmp_path}/./ours.csv").keys() == {*a, ("b", url(1)), (masked, masked)}
    assert len(chosen("*, a")) == 4 and not caplog.text
    store.insert("listing_spans", [replace(listing("c", url(5)), source="https://r.test/v0.1/servers")])
    assert chosen("https://r.test") == {("c", url(5)): {}}
    assert chosen(f"out, {url(9)}?token=s3cr3t-0ther") == {}
    assert caplog.text.count("stands for no endpoint") == 2


def test_a_new_label_an_opt_out_and_a_longer_list_take_effect_without_a_restart(store, add):
    watched = WatchedServers(store, Settings(watch="servers.csv", watch_limit=14))
    assert values(watched, at(0))[None]["unmatched_entries"] == 1
    for team in ("search", "ads"):
        add(f"url,labels\n{url(0)},team={team}\n{url(1)},team={team}", at(0))
        watched.refresh(at(0))
        assert [sample.labels["team"] for sample in scrape(watched)[3:]] == [team, team]

    add("\n".join(map(url, range(3))), at(0))
    with pytest.raises(BadInput, match="takes 21 series, and MUSTER_WATCH_LIMIT allows 14"):
        watched.refresh(at(0))
    assert [sample.value for sample in scrape(watched)] == [21, 14, 0]

    set_opt_outs(store, "operator", [url(0)], [], at(0))
    assert values(watched, at(0)).keys() == {None, url(1), url(2)}

    store.execute("DROP TABLE listing_labels")
    with pytest.raises(MusterError):
        watched.refresh(at(0))
    assert scrape(watched) == []


def test_with_nothing_to_watch_the_store_is_not_needed():
    with Store(f"http://127.0.0.1:{reserved_port()}") as away:
        said = values(WatchedServers(away, Settings()), None)
    assert said == {None: {"series": 0, "limit": 10_000, "unmatched_entries": 0}}
