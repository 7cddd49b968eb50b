"""A short list has no crowd to compare with. Our faults still blame nobody, and the operator hears."""

import os
import re
import signal
import threading
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from muster.lab.listener import Lab
from muster.lab.servers import Reply
from tests.analytics.events.conftest import receiver
from tests.failing_resolver import FAULTS, failing_resolver
from tests.muster.commands.test_up import fleet, started
from tests.rig import until

__all__ = ["receiver"]


def named(lab, count, kind="modern"):
    return "\n".join(f"http://provider-{number}.test:{lab.port}/{kind}" for number in range(count))


def verdicts(store):
    return dict(store.stream("SELECT toString(verdict), count() FROM verdicts GROUP BY verdict"))


@contextmanager
def between_rounds(up, store):
    """Hold the dispatcher at a moment when no round is open, so that no check sees half of a change."""
    (dispatcher,) = (child for child in psutil.Process(up.pid).children() if child.name() == "dispatcher")

    def is_idle():
        return not store.value("SELECT count() FROM plans WHERE closes_at > now64()")

    while until(is_idle):
        dispatcher.suspend()
        try:
            if is_idle():
                yield
                return
        finally:
            dispatcher.resume()


@pytest.fixture
def settings(on_loopback, store):
    return on_loopback | {"check_timeout": 2, "clickhouse_url": store.url}


@pytest.mark.parametrize(("fault", "count"), list(zip(FAULTS, (1, 3, 1), strict=True)))
def test_a_scan_whose_resolver_fails_says_so_and_blames_nobody(muster, store, lab, settings, fault, count):
    with failing_resolver(fault) as dns:
        done = muster("scan", "-", stdin=named(lab, count), dns_servers=dns.address, **settings)
    assert f": {count} not measured\n" in done.stderr and "network and DNS work in local" in done.stderr
    assert verdicts(store) == {"unmeasured": count}


@pytest.mark.parametrize(("fault", "count"), [("SERVFAIL", 3), ("NXDOMAIN", 1)])
def test_a_fleet_whose_resolver_fails_says_so_and_blames_nobody(
    muster, tmp_path, store, lab, settings, receiver, fault, count
):
    (tmp_path / "named.txt").write_text(named(lab, count))
    settings |= {"webhook_url": receiver.url, "webhook_listings": "*"}
    with (
        failing_resolver() as dns,
        fleet(tmp_path, settings | {"dns_servers": dns.address}, "named.txt") as up,
    ):
        until(lambda: store.value("SELECT count() FROM webhook_watches"))
        with between_rounds(up, store):
            dns.fault, said = fault, ""
        while said.count(" network and DNS work in local") < 2:
            said += next(up.stderr)
        status = muster("status", clickhouse_url=store.url)
        until(lambda: receiver.posts)

    assert f": {count} not measured\n" in said and not re.search(r"\d down", said)
    assert status.returncode == 1 and "no witness" in status.stdout
    assert {post["event"] for post in receiver.posts} == {"no_witness"}
    assert verdicts(store).keys() == {"pass", "unmeasured"}


def test_six_killed_servers_are_outages_once_the_control_url_answers(
    muster, tmp_path, store, lab, settings, receiver
):
    def control(reply):
        lab.intercept = lambda _: reply

    def events():
        return [post["event"] for post in receiver.posts]

    def read_until(words):
        assert any(line.startswith(words) for line in up.stderr)

    control(Reply(200, b"<h1>Our home page</h1>", "Content-Type: text/html\r\n"))
    normal, addresses = lab.intercept, [f"127.0.0.{n}" for n in range(2, 8)]
    settings |= {"webhook_url": receiver.url, "watch": "*", "allow_networks": "127.0.0.0/8"}
    settings |= {"control_url": f"http://127.0.0.1:{lab.port}/", "round_seconds": 4}
    with ExitStack() as running, ExitStack() as alive:
        six = alive.enter_context(Lab(addresses=addresses).listening())
        (tmp_path / "six.txt").write_text("\n".join(f"http://{one}:{six.port}/modern" for one in addresses))
        up = running.enter_context(fleet(tmp_path, settings, "six.txt"))
        until(lambda: store.value("SELECT count() FROM webhook_watches"))
        with between_rounds(up, store):
            alive.close()
            control(Reply(200, b"<h1>Accept the terms</h1>", "Content-Type: text/html\r\n"))
        read_until('  None of your 6 servers can be reached from "local". Either all of them are down')
        status = muster("status", clickhouse_url=store.url)
        lab.intercept = normal
        read_until("  Muster's own network works")
        until(lambda: events().count("outage") == 6 and "reachable" in events())

    assert status.returncode == 1 and "None of your 6 servers can be reached" in status.stdout
    assert [event for event in events() if event != "outage"] == ["discount", "reachable"]
    assert len({post["url"] for post in receiver.posts if post["event"] == "outage"}) == 6


def test_a_lone_server_that_hangs_fails_while_the_resolver_works(muster, store, lab, settings):
    with failing_resolver() as dns:
        for _ in range(2):
            done = muster("scan", "-", stdin=named(lab, 1, "hanging"), dns_servers=dns.address, **settings)
            assert "1 endpoint: 1 down" in done.stderr and "network and DNS work" not in done.stderr
    assert store.rows("SELECT reason, failed_rounds FROM outages") == [
        {"reason": "read_timeout", "failed_rounds": 2}
    ]


@pytest.mark.parametrize("command", ["up", "scan"])
def test_ctrl_c_while_a_server_restarts_fails_it_on_no_single_try(tmp_path, store, lab, settings, command):
    (tmp_path / "one.txt").write_text(f"http://127.0.0.1:{lab.port}/modern")
    asked = threading.Event()
    lab.intercept = lambda request: (request.method == "POST" and asked.set()) or Reply(503)
    # With these, the confirmation is due five seconds after the first check.
    settings |= {"round_seconds": 600, "check_timeout": 20}
    with started(tmp_path, settings, command, "one.txt") as process:
        until(asked.is_set)
        os.killpg(process.pid, signal.SIGINT)
        said = process.stderr.read()

    verdict = {1: "unmeasured", 2: "fail"}[store.value("SELECT count() FROM checks")]
    assert verdicts(store) == {verdict: 1}
    assert ("1 endpoint: 1 down" if verdict == "fail" else "1 endpoint: 1 not measured") in said
    assert store.rows("SELECT tries, sequence FROM raw_plans FINAL") == [{"tries": 3, "sequence": 1}]
