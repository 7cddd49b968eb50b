"""Behind a balancer, a step may reach a server that lacks the rows of the step before."""

import http.client
import itertools
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from analytics.build import analyze as analysis
from analytics.build import steps as building
from analytics.build.analyze import analyze
from analytics.export.session import own_session
from muster.local.clickhouse import embedded_store
from muster.local.services import open_store
from muster_core.errors import StoreRefused
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from tests.analytics.history import ERROR, UP, at, check, table, url, write
from tests.databases import scratch_store

FIGURES = "SELECT passed, failed FROM uptime_30d ORDER BY url"


@pytest.fixture(scope="module")
def unanalysed(clickhouse):
    with scratch_store(f"{clickhouse.write}_unanalysed") as store:
        write(store, [check(url(0), at()), check(url(1), at(), "down")])
        yield store


@contextmanager
def lacking(store, hidden):
    with Store(store.url) as late:
        with late.client() as client:
            client.set_client_setting("additional_table_filters", f"{{'{store.database}.{hidden}': '0'}}")
        yield late


def hide(monkeypatch, step, hidden, times):
    """The step sees no row of one table, so many times."""
    run, left = building.Build.run, iter(range(times))

    def run_on_a_late_replica(build, store, *steps, **more):
        for name in steps:
            if name != step or next(left, None) is None:
                run(build, store, name, **more)
                continue
            with lacking(store, hidden) as late:
                run(build, late, name, **more)

    monkeypatch.setattr(building.Build, "run", run_on_a_late_replica)


@pytest.mark.parametrize(
    "step, hidden, wrong",
    [
        ("stage_checks", "raw_checks", "checks"),
        ("verdicts", "work_checks", "verdicts"),
        ("verdicts", "work_endpoints", "verdicts"),
        ("outages", "day_verdicts", "outages"),
        ("latency", "work_checks", "latency"),
        ("observations", "day_rounds", "observations"),
        ("census_endpoints", "day_observations", "census"),
        ("census", "day_census_endpoints", "census"),
        ("uptime", "day_verdicts", "uptime"),
        ("bands", "day_uptime", "bands"),
        ("histories", "day_verdicts", "histories"),
    ],
)
def test_a_build_that_missed_rows_is_not_shown_and_leaves_nothing(
    unanalysed, monkeypatch, step, hidden, wrong
):
    monkeypatch.setattr(analysis, "_MOST_SPOILT_BUILDS", 1)
    hide(monkeypatch, step, hidden, 1)
    with pytest.raises(StoreRefused, match=f"wrong: {wrong}.*one replica"):
        analyze(unanalysed)
    assert unanalysed.value("SELECT count() FROM merge('^(day|work)_')") == 0


@pytest.fixture(scope="module")
def second_day(clickhouse):
    """The first day is analysed, and leaves an outage and an incident open. The second has each change."""
    with scratch_store(f"{clickhouse.write}_second_day") as store:
        shared = [url(1, number) for number in range(6)]
        write(store, [check(one, at(0, n), **ERROR if n else UP) for one in shared for n in range(3)])
        write(store, [check(url(n), at(0, 2), era="handshake", tool_hash="a") for n in (0, 2)])
        analyze(store)
        write(store, [check(url(0), at(1), era="modern", tool_hash="b"), check(url(2), at(1), "gated")])
        yield store


@pytest.mark.parametrize(
    "step, hidden, wrong",
    [
        ("record_changes", "work_checks", "changes"),
        ("record_changes", "work_earlier", "changes"),
        ("stage_earlier", "day_observations", "earlier days"),
        ("settle_day", "day_incidents", "incidents"),
        ("settle_day", "day_memory", "memory"),
        ("outages", "day_outages", "outages"),
    ],
)
def test_changes_and_what_is_carried_on_are_verified_too(second_day, monkeypatch, step, hidden, wrong):
    monkeypatch.setattr(analysis, "_MOST_SPOILT_BUILDS", 1)
    with lacking(second_day, hidden) as late, pytest.raises(StoreRefused, match=rf"wrong: {wrong}\)"):
        if function := getattr(building, step, None):
            monkeypatch.setattr(building, step, lambda _, *rest: function(late, *rest))
        else:
            hide(monkeypatch, step, hidden, 1)
        analyze(second_day)


def test_changes_that_were_written_and_cannot_be_seen_are_not_committed(second_day, monkeypatch):
    monkeypatch.setattr(analysis, "_MOST_SPOILT_BUILDS", 1)
    with (
        lacking(second_day, "day_access_changes") as late,
        pytest.raises(StoreRefused, match="wrong: changes"),
    ):
        analyze(late)


def test_a_day_is_built_again_until_it_adds_up(store, monkeypatch):
    write(store, [check(url(0), at()), check(url(1), at(), "down")])
    hide(monkeypatch, "verdicts", "work_checks", 4)
    with pytest.raises(StoreRefused, match="left as they were"):
        analyze(store)
    assert analyze(store).rounds == 1
    assert table(store, FIGURES) == [(1, 0), (0, 1)]


@contextmanager
def balancer(store, choose):
    """Yields the store's URL through a proxy. `choose` gives a server's URL for a request's headers."""

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self):
            target = urlsplit(choose(self.headers))
            upstream = http.client.HTTPConnection(target.hostname, target.port)
            headers = {name: value for name, value in self.headers.items() if name != "Authorization"}
            headers |= {"X-ClickHouse-User": target.username, "X-ClickHouse-Key": target.password}
            upstream.request("POST", self.path, self.rfile.read(int(self.headers["Content-Length"])), headers)
            reply = upstream.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name not in ("Transfer-Encoding", "Connection", "Keep-Alive"):
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.read())
            upstream.close()

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}/{store.database}"
        finally:
            proxy.shutdown()


def test_servers_that_answer_in_turn_are_refused_unless_the_balancer_honours_the_tag(store, tmp_path):
    with embedded_store(tmp_path) as second, Store(second.write) as other:
        other.create_database(store.database)
        in_turn = itertools.cycle([store.url, other.url])
        with balancer(store, lambda _: next(in_turn)) as address, Store(address) as balanced:
            with pytest.raises(StoreRefused, match=r"2 ClickHouse servers.*replica-aware"):
                open_store(Settings(clickhouse_url=address)).__enter__()
            with (
                own_session(balanced) as session,
                pytest.raises(StoreRefused, match="another server answered"),
            ):
                session.value("SELECT 1")

        def by_tag(headers):
            return store.url if headers["X-ClickHouse-Replica-Tag"] else next(in_turn)

        with balancer(store, by_tag) as address, open_store(Settings(clickhouse_url=address)) as stuck:
            assert stuck.value("SELECT count() FROM checks") == 0
