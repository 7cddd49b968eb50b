from datetime import UTC, datetime, timedelta

import pytest

from dispatcher.catalog.endpoints import record_scan, scheduled_endpoints
from dispatcher.catalog.opt_outs import set_opt_outs, target_of
from muster_core.errors import BadInput

T0 = datetime(2026, 5, 1, tzinfo=UTC)
T1 = T0 + timedelta(days=1)
A, B = "https://a.test/mcp", "https://b.test/mcp"


def opt_out(store, *given):
    set_opt_outs(store, "operator", [target_of(store, each) for each in given], [], T0)


def real(endpoints):
    return {endpoint.secret_url or endpoint.url: endpoint.robots_forbidden for endpoint in endpoints}


def opted_out(store):
    return [row["url"] for row in store.rows("SELECT url FROM opted_out_urls ORDER BY url")]


def test_the_fleet_and_a_scan_leave_out_the_same_endpoints(store, add, read):
    out = [A, "http://x.y.a.test:8080/", "https://a.test./", "https://bücher.test/", f"{B}?key=hunter2"]
    out += ["http://[2001:db8::1]/", "http://192.0.2.1/"]
    kept = ["https://nota.test/", "https://a.test.b.test/", B, f"{B}?key=other", "http://192.0.2.11/"]
    opt_out(
        store, "*.A.test", "BÜCHER.test.", "HTTPS://b.test:443/mcp?key=hunter2", "2001:DB8:0::1", "192.0.2.1"
    )
    add("\n".join(out + kept), T0)
    assert real(scheduled_endpoints(store)) == dict.fromkeys(kept, False)
    assert real(record_scan(store, store, [read("\n".join(out + kept))], T1, None)) == dict.fromkeys(
        kept, False
    )
    assert len(opted_out(store)) == len(out)
    assert "hunter2" not in str(store.rows("SELECT * FROM raw_opt_outs"))


def test_an_opt_out_outlasts_its_listing_and_can_be_lifted(store, add):
    add(f"{A}\n{B}", T0)
    opt_out(store, A)
    add(B, T0)
    assert opted_out(store) == [A]
    add(f"{A}\n{B}", T1)
    assert real(scheduled_endpoints(store)) == {B: False}
    set_opt_outs(store, "operator", [], [A], T0)
    assert (real(scheduled_endpoints(store)), opted_out(store)) == ({A: False, B: False}, [])


def test_robots_txt_marks_an_endpoint_and_never_overrules_the_operator(store, add, read):
    add(f"{A}\n{B}", T0)
    opt_out(store, B)
    set_opt_outs(store, "robots", [A, B], [], T0)
    set_opt_outs(store, "robots", [A, B], [], T1)
    assert real(scheduled_endpoints(store)) == {A: True}
    assert real(record_scan(store, store, [read(f"{A}\n{B}")], T1, None)) == {A: True}
    assert opted_out(store) == [A, B]
    assert store.value("SELECT max(since) FROM opt_outs") == T0
    set_opt_outs(store, "robots", [], [A, B], T1)
    assert (real(scheduled_endpoints(store)), opted_out(store)) == ({A: False}, [B])


def test_what_could_never_match_is_refused(store):
    for given in ("", "a.test/mcp?key=hunter2", "a.test:8080", "2.1.0.0.1", "ftp://a.test/", "me@a.test"):
        with pytest.raises(BadInput, match="Give a URL") as refusal:
            target_of(store, given)
        assert "hunter2" not in str(refusal.value)
