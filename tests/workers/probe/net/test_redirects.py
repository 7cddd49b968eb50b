import pytest

from tests.workers.probe.probing import check_of, probe_server
from tests.workers.probe.servers import (
    modern,
)
from tests.workers.probe.wire import reply, serving


def moved(locations, status=307):
    def answer(request):
        if request.path in locations:
            return reply(status=status, headers={"Location": locations[request.path]})
        return modern()(request)

    return answer


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_on_the_same_host_repeats_the_post(status):
    seen, server = probe_server(moved({"/mcp": "/a", "/a": "b/"}, status), era="modern")
    check = seen.check
    assert check.findings == ["redirected" if status > 303 else "redirect_changes_method"]
    assert (check.outcome, check.statuses[:3], check.redirect_target) == (
        "up" if status > 303 else "degraded",
        [status, status, 200],
        f"{server.origin}/a",
    )
    assert (server.methods[:3], server.requests[2].path) == (["tools/list"] * 3, "/b/")


def test_three_redirects_are_followed():
    assert check_of(moved({"/mcp": "/a", "/a": "/b", "/b": "/c"})).outcome == "up"


def test_a_loop_is_left_before_a_third_redirect_to_one_url():
    seen, server = probe_server(moved({"/mcp": "/a", "/a": "/mcp"}))
    assert (seen.check.outcome, seen.check.reason) == ("down", "redirect")
    assert server.methods.count("tools/list") == 5


def test_another_host_is_not_visited():
    with serving(modern(), host="127.0.0.2") as other:
        check = check_of(moved({"/mcp": other.url}))
    assert (check.outcome, check.reason, check.redirect_target, other.connections) == (
        "down",
        "redirect",
        other.url,
        0,
    )


@pytest.mark.parametrize("location", ["http://[", "file:///x", "http://127.0.0.1:99999/", "//xn--\xff/", ""])
def test_a_useless_target(location):
    assert check_of(moved({"/mcp": location})).reason == "redirect"
