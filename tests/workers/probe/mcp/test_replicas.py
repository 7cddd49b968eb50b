"""A deep check uses its session on new connections, and ends it on the replica that holds it."""

import uuid
from contextlib import ExitStack
from itertools import chain, cycle, repeat

import httpx
import pytest

from tests.workers.probe.mcp.balancer import balancing
from tests.workers.probe.mcp.test_official_sdks import official
from tests.workers.probe.net.test_network import name_server, using
from tests.workers.probe.probing import probe, probe_server
from tests.workers.probe.servers import answers, error, greeting, handshake, in_turn
from tests.workers.probe.wire import CLOSE, HTML, JSON, reply, serving
from workers.probe.mcp.replicas import NEW_CONNECTIONS

WARNED = ["sessions_not_shared"]
UNKNOWN = reply(b"Not Found", 404, HTML)


def replica(sessions, refusal=UNKNOWN, cookie=None):
    """A server that keeps its sessions in the set `sessions`."""

    def answer(request):
        session = request.headers["Mcp-Session-Id"]
        if request.method == "initialize":
            sessions.add(session := str(uuid.uuid4()))
            headers = JSON | {"Mcp-Session-Id": session} | ({"Set-Cookie": cookie} if cookie else {})
            return reply(greeting(request), headers=headers)
        if session and session not in sessions:
            return refusal
        if request.verb == "DELETE":
            sessions.remove(session)
        return handshake()(request)

    return answer


def behind_a_balancer(servers, order=cycle, **job):
    with ExitStack() as stack:
        urls = [stack.enter_context(serving(server)).url for server in servers]
        return probe(stack.enter_context(balancing(order(urls))), **{"deep": True} | job).check


def test_replicas_of_a_real_server_are_found_and_left_with_no_session():
    """This release also opens a session for the refused first request, which meets the other replica."""
    with official("fastmcp-2", "stateful") as one, official("fastmcp-2", "stateful") as two:
        with balancing(cycle([one, two])) as url:
            deep, routine = probe(url, deep=True).check, probe(url, era="handshake").check
        counts = [httpx.get(each.replace("/mcp", "/sessions"), trust_env=False).json() for each in (one, two)]
    assert (deep.outcome, routine.outcome) == ("up", "up") and WARNED[0] in deep.findings
    assert (deep.steps.count("ping"), routine.steps.count("ping")) == (2, 0)
    assert (deep.steps.count("delete"), deep.working_clients) == (2, [])
    assert all(count["given"] and not count["open"] for count in counts)


def test_replicas_of_a_real_http_sse_server_are_found():
    with official("mcp-1", "http+sse") as one, official("mcp-1", "http+sse") as two:
        with balancing(cycle([one, two])) as url:
            in_turns = [probe(url, era="sse", deep=deep).check for deep in (True, False)]
        with balancing(chain([one] * 7, repeat(two))) as url:
            lucky = probe(url, deep=True).check
        alone = probe(one, deep=True).check
    assert {(check.outcome, check.reason) for check in in_turns} == {("degraded", "session_lost")}
    assert (lucky.outcome, set(lucky.findings) - set(alone.findings)) == ("up", set(WARNED))


@pytest.mark.parametrize(
    "refusal",
    [
        UNKNOWN,
        error(-32000, 400, "Bad Request: Server not initialized"),
        error(-32001, 200, "Session not found"),
        reply(b"Invalid session", 401, HTML),
        reply(b"TypeError", 500, HTML),
    ],
    ids=["404", "400", "200", "401", "500"],
)
def test_three_replicas_are_found_however_they_refuse(refusal):
    stores = [set(), set(), set()]
    check = behind_a_balancer([replica(store, refusal) for store in stores])
    assert (check.outcome, check.findings, any(stores)) == ("up", WARNED, False)


def test_the_last_new_connection_still_counts():
    def late(urls):
        return chain([urls[0]] * (2 + NEW_CONNECTIONS), repeat(urls[1]))

    check = behind_a_balancer([replica(set()), replica(set())], late)
    assert (check.findings, check.steps.count("ping")) == (WARNED, NEW_CONNECTIONS + 1)


def test_replicas_at_the_host_s_other_addresses_are_found():
    stores = [set(), set()]
    with (
        serving(replica(stores[0])) as one,
        serving(replica(stores[1])) as two,
        balancing(repeat(two.url), "127.0.0.2", one.port),
        name_server(addresses=["127.0.0.1", "127.0.0.3", "127.0.0.2"]) as dns,
    ):
        check = probe(f"http://a.test:{one.port}/mcp", settings=using(dns), deep=True).check
    assert (check.outcome, check.findings, any(stores)) == ("up", WARNED, False)


@pytest.mark.parametrize("deep", [True, False])
def test_a_balancer_that_places_each_request_anew_leaves_no_session(deep):
    stores = [set(), set()]
    replicas = cycle([replica(store) for store in stores])
    check = probe_server(lambda request: next(replicas)(request), era="handshake", deep=deep)[0].check
    assert check.findings or check.reason == "session_lost"
    assert not any(stores)


def test_a_shared_store_is_clean():
    store = set()
    check = behind_a_balancer([replica(store), replica(store)])
    assert (check.findings, check.steps.count("ping"), store) == ([], NEW_CONNECTIONS, set())


def test_a_sticky_cookie_is_clean():
    replicas = {name: replica(set(), cookie=name) for name in ("lb=1", "lb=2")}
    names = cycle(replicas)
    check = probe_server(lambda request: replicas[request.headers["Cookie"] or next(names)](request))[0].check
    assert (check.outcome, check.findings) == ("up", [])


def test_a_server_without_sessions_gets_no_ping():
    assert "ping" not in probe_server(handshake(initialize=lambda asked: reply(greeting(asked))))[1].methods


@pytest.mark.parametrize(
    ("ping", "pings"),
    [
        (UNKNOWN, 4),
        (reply(status=500), 5),
        (reply(status=429), 1),
        (CLOSE, 1),
        (in_turn(reply(status=500), reply(status=502), answers()), 2 * NEW_CONNECTIONS),
    ],
    ids=["404", "500", "429", "closed", "a passing fault"],
)
def test_a_server_that_only_fails_at_ping_is_clean(ping, pings):
    check = probe_server(handshake(ping=ping))[0].check
    assert (check.outcome, check.findings, check.steps.count("ping")) == ("up", [], pings)


@pytest.mark.parametrize(
    "header",
    [
        "X-RateLimit-Remaining: {}",
        "RateLimit-Remaining: {}",
        "RateLimit: limit=10, remaining={}, reset=1",
        'RateLimit: "minute"; r={}; t=1',
    ],
)
def test_the_pings_leave_enough_of_a_rate_limit_to_end_the_session(header):
    store, remaining = set(), iter(range(9, -1, -1))

    def limited(request):
        if (left := next(remaining, None)) is None:
            return reply(status=429)
        return replica(store)(request).replace(b"\r\n", f"\r\n{header.format(left)}\r\n".encode(), 1)

    check = probe_server(limited)[0].check
    assert (check.findings, check.steps.count("ping"), store) == ([], 3, set())
