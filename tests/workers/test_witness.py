"""The real prober, with a resolver and a control server on loopback."""

import socket

import pytest
import uvloop

from muster.lab.listener import Lab
from muster.lab.servers import Reply
from muster_core.records.jobs import Job
from muster_core.runtime.settings import Settings
from tests.failing_resolver import failing_resolver
from workers import probe
from workers.probe.facts import witness


@pytest.fixture
def dns():
    with failing_resolver() as server:
        yield server


@pytest.fixture
def lab():
    """`/reset` is silent at once. The requests for `/control` are kept in `controls`."""

    def intercept(request):
        if request.target.startswith("/control"):
            lab.controls.append(request)
        if request.target.endswith("/reset"):
            raise ConnectionResetError

    with Lab(intercept).listening() as lab:
        lab.controls = []
        yield lab


@pytest.fixture
def check(dns, lab, monkeypatch):
    """Checks each `host/path` in turn with one prober. An answer stays fresh however slow the machine is."""
    monkeypatch.setattr(witness, "_FRESH_SECONDS", 3600)

    def url(place):
        return "http://" + place.replace("/", f":{lab.port}/", 1)

    async def run(places, settings):
        async with probe.Prober(settings, region="a", timeout=8) as prober:
            return [await prober.check(Job(url=url(place))) for place in places]

    def check(*places, control="", control_url=""):
        settings = Settings(
            allow_networks="127.0.0.1/32",
            dns_servers=dns.address,
            control_url=url(control) if control else control_url,
        )
        results = uvloop.run(run(places, settings))
        for result in results:
            assert (result.seen.outcome, result.seen.reason) == (result.check.outcome, result.check.reason)
            assert result.seen.witnessed == result.check.witnessed
        return [result.seen for result in results]

    return check


@pytest.mark.parametrize(
    ("name", "root", "outcome", "reason", "witnessed"),
    [
        ("NXDOMAIN", None, "down", "name_not_found", True),
        ("SERVFAIL", None, "down", "dns_failure", True),
        ("NXDOMAIN", "NOERROR", "down", "name_not_found", True),
        ("NXDOMAIN", "NXDOMAIN", "down", "name_not_found", False),
        ("NXDOMAIN", "SERVFAIL", "down", "name_not_found", False),
        ("SERVFAIL", "NXDOMAIN", "down", "dns_failure", False),
        ("SERVFAIL", "SERVFAIL", "unmeasured", "resolver_unreachable", False),
        ("SERVFAIL", "REFUSED", "unmeasured", "resolver_unreachable", False),
        ("SERVFAIL", "silence", "unmeasured", "resolver_unreachable", False),
        ("REFUSED", "REFUSED", "unmeasured", "resolver_unreachable", False),
    ],
)
def test_a_name_s_failure_has_a_witness_if_the_resolver_answers_for_the_root(
    check, dns, name, root, outcome, reason, witnessed
):
    dns.faults_by_name = {"a.test.": name, ".": root}
    (seen,) = check("a.test/modern")
    assert (seen.outcome, seen.reason, seen.silent, seen.witnessed) == (outcome, reason, True, witnessed)


@pytest.mark.parametrize(
    ("place", "control", "witnessed", "asks_the_root", "asks_the_control"),
    [
        ("a.test/reset", "", True, True, False),
        ("127.0.0.1/reset", "", False, False, False),
        ("127.0.0.1/reset", "127.0.0.1/control", True, False, True),
        ("a.test/reset", "control.test/control", True, False, True),
        ("a.test/reset", "control.test/control/reset", False, False, True),
        ("a.test/reset", "gone.test/control", False, False, False),
        ("gone.test/modern", "control.test/control", True, False, True),
        ("gone.test/modern", "control.test/control/reset", True, True, True),
        ("gone.test/modern", "127.0.0.1/control", True, True, False),
        ("a.test/modern", "control.test/control", False, False, True),
        ("a.test/failing", "control.test/control", False, False, True),
    ],
)
def test_who_is_asked_to_vouch(check, dns, lab, place, control, witnessed, asks_the_root, asks_the_control):
    dns.faults_by_name = {"gone.test.": "NXDOMAIN"}
    (seen,) = check(place, control=control)
    assert (seen.witnessed, "." in dns.asked, bool(lab.controls)) == (
        witnessed,
        asks_the_root,
        asks_the_control,
    )


@pytest.mark.parametrize("control", ["", "a.test/control"])
@pytest.mark.parametrize("before", [[], ["a.test/modern"]])
def test_a_forwarder_without_its_upstream_blames_no_server_whatever_it_has_cached(
    check, dns, before, control
):
    dns.cached = {".", "a.test."}
    *_, seen = check(*before, "b.test/modern", control=control)
    assert (seen.outcome, seen.reason, seen.witnessed) == ("unmeasured", "resolver_unreachable", False)


def test_a_resolver_whose_every_answer_is_empty_is_no_witness(check, dns):
    dns.fault = "NOERROR"
    (seen,) = check("a.test/modern")
    assert (seen.reason, seen.witnessed) == ("name_not_found", False)


def test_a_control_that_refuses_the_connection_is_no_witness(check):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (seen,) = check("a.test/reset", control_url=f"http://127.0.0.1:{closed.getsockname()[1]}/")
    assert (seen.outcome, seen.reason, seen.witnessed) == ("down", "connection_reset", False)


def test_a_control_at_an_address_says_nothing_of_the_resolver(check, dns):
    dns.fault = "NXDOMAIN"
    (seen,) = check("a.test/modern", control="127.0.0.1/control")
    assert not seen.witnessed


HTML = "Content-Type: text/html\r\n"


def test_the_control_url_s_reply_is_told_from_a_portal_s(lab):
    def seen(control, server=None):
        lab.intercept = lambda request: control if request.target == "/control" else server or Reply(502)
        settings = Settings(allow_networks="127.0.0.1/32", control_url=f"http://127.0.0.1:{lab.port}/control")

        async def run():
            async with probe.Prober(settings, region="a", timeout=8) as prober:
                return (await prober.check(Job(url=f"http://127.0.0.1:{lab.port}/modern"))).check

        check = uvloop.run(run())
        return check.control_reply, check.control_genuine

    text = Reply(200, b"blocked", "Content-Type: text/plain\r\n")
    assert seen(text)[1] and not seen(text, server=text)[1]
    own = seen(Reply(200, b"<p>Up for 5 s</p>", HTML))
    assert own == seen(Reply(200, b"<p>Up for 61 s</p>", HTML))
    portals = [
        Reply(200, b"<p>Log in</p>", HTML),
        Reply(302, b"", "Location: /login\r\n"),
        Reply(403),
        Reply(511),
    ]
    replies, genuine = zip(own, *(seen(portal, server=portal) for portal in portals), strict=True)
    assert len({*replies} - {None}) == 5 and not any(genuine)


def test_one_answer_serves_the_checks_of_a_moment(check, lab):
    assert [seen.witnessed for seen in check(*["a.test/reset"] * 3, control="c.test/control")] == [True] * 3
    assert len(lab.controls) == 1


@pytest.mark.parametrize(
    ("before", "place", "asks"),
    [
        ("a.test/modern", "b.test/reset", False),
        ("a.test/modern", "gone.test/modern", False),
        ("127.0.0.1/modern", "b.test/reset", False),
        ("127.0.0.1/modern", "gone.test/modern", True),
        ("localhost/modern", "gone.test/modern", True),
    ],
)
def test_nobody_is_asked_what_another_check_has_just_shown(check, dns, before, place, asks):
    dns.faults_by_name = {"gone.test.": "NXDOMAIN"}
    check(before, place)
    assert ("." in dns.asked) == asks
