import pytest

from muster.lab.servers import Reply
from muster_core.broker.keys import held_name
from workers.pacing import TurnRequest

OPT_OUT = b"User-agent: MusterProbe\nDisallow: /modern\n"
RULES = "Disallow: /modern"


def to(location):
    return Reply(301, headers=f"Location: {location}\r\n")


def read(web, *hosts, **fields):
    report, _ = web.run([web.job(host, read_robots=True, first_read=True, **fields) for host in hosts])
    return report


@pytest.mark.parametrize("redirects, rules", [(1, RULES), (5, RULES), (6, None)])
def test_redirects_are_followed_across_hosts_without_credentials(web, redirects, rules):
    for hop in range(redirects):
        web.pages[f"{hop}.test/robots.txt"] = to(web.url(f"user:word@{hop + 1}.test", "/robots.txt"))
    web.pages[f"{redirects}.test/robots.txt"] = Reply(200, OPT_OUT)
    report = read(web, "0.test", secret_url=web.url("user:word@0.test", "/modern/mcp"))
    assert report.robots == {web.url("0.test"): rules}
    assert (report.results == [None]) is bool(rules)
    assert not any("authorization" in sent.headers for sent in web.requests if sent.method == "GET")


@pytest.mark.parametrize(
    "reply, rules",
    [
        (Reply(203, OPT_OUT), RULES),
        (Reply(204), ""),
        (Reply(404, OPT_OUT), ""),
        (Reply(503), None),
        (Reply(403, headers="cf-mitigated: challenge\r\n"), None),
        (Reply(302), None),
        (to("/robots.txt"), None),
        (to("ftp://a.test/robots.txt"), None),
        (to("http://127.0.1.1/robots.txt"), None),  # outside the range that the guard is opened for
    ],
)
def test_only_a_file_or_its_absence_replaces_the_last_rules(web, reply, rules):
    web.pages["/robots.txt"] = reply
    assert read(web, "a.test").robots == {web.url("a.test"): rules}


def test_the_real_url_is_resolved_asked_and_matched_and_the_masked_one_is_the_key(web):
    web.pages["real.test/robots.txt"] = Reply(200, b"User-agent: MusterProbe\nDisallow: /modern/secret")
    report = read(web, "masked.test", secret_url=web.url("real.test", "/modern/secret"))
    assert (report.results, list(report.robots)) == ([None], [web.url("masked.test")])
    assert set(web.looked_up) == {"real.test"}


def test_a_file_that_many_origins_point_to_is_fetched_once(web):
    web.pages = {"/robots.txt": to(web.url("www.test", "/rules")), "/rules": Reply(200, OPT_OUT)}
    assert list(read(web, *(f"{n}.test" for n in range(20))).robots.values()) == [RULES] * 20
    assert [sent.host for sent in web.requests].count("www.test") == 1


def test_a_first_read_that_gets_no_turn_at_another_host_sends_its_check_back(web):
    web.pages["a.test/robots.txt"] = to(web.url("www.test", "/robots.txt"))
    web.pacer.reserve([TurnRequest("www.test", 0, 1, 500)])
    report = read(web, "a.test")
    assert (report.results, report.robots, len(web.requests)) == ([None], {}, 1)


def test_a_429_holds_the_host_that_gave_it(web):
    web.pages = {
        "a.test/robots.txt": to(web.url("www.test", "/robots.txt")),
        "/robots.txt": Reply(429, headers="Retry-After: 200\r\n"),
    }
    report = read(web, "a.test", "b.test")
    assert [seen and seen.outcome for seen in report.results] == ["up", None]
    held = {held_name("www.test"), held_name("b.test")}
    assert (web.pacer.held(), report.throttled) == (
        held,
        {"b.test": 200},
    )
