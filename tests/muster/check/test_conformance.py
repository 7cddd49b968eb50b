import itertools

import pytest

from muster.check.conformance.rules import NAMES, RULES
from tests.muster.check.conforming import ALLOWED, LISTED, strict_handshake, strict_modern
from tests.muster.check.running import report, report_of, text_of
from tests.workers.probe.mcp.test_official_sdks import official
from tests.workers.probe.servers import TOOLS, TYPED, answers, error, http_sse, tool, welcome
from tests.workers.probe.wire import EVENTS, HOLD, head, reply, serving

SERVERS = {"modern": strict_modern, "handshake": strict_handshake}
BROKEN = reply(status=500)
NO_HEADERS = reply(status=204, headers=ALLOWED | {"Access-Control-Allow-Headers": "Content-Type"})


def shuffling():
    orders = itertools.cycle([TOOLS, TOOLS[::-1]])
    return lambda request: answers(tools=next(orders), **TYPED)(request)


def rules_with(result, found):
    return [ruling["rule"] for ruling in found["conformance"] if ruling["result"] == result]


# The era, the rule, the wrong reply, and its situation where that is not named for the rule.
FAULTS = [
    ("modern", "malformed_json", BROKEN, None),
    ("modern", "unknown_method", error(-32601, 200), None),
    ("modern", "unsupported_version", error(-32022), None),
    ("modern", "missing_version_header", LISTED, None),
    ("modern", "missing_method_header", error(-32600), None),
    ("modern", "mismatched_version_header", LISTED, None),
    ("modern", "mismatched_method_header", error(-32020, 200), None),
    ("modern", "stable_order", shuffling(), "tools"),
    ("modern", "foreign_origin", LISTED, None),
    ("modern", "cors_preflight", NO_HEADERS, None),
    ("modern", "get", reply(status=404), None),
    ("modern", "delete", reply(), None),
    ("handshake", "malformed_json", reply(status=202), None),
    ("handshake", "unknown_method", error(-32602, 200), None),
    ("handshake", "unsupported_version", LISTED, None),
    ("handshake", "version_negotiation", welcome("2099-01-01", "other"), None),
    ("handshake", "foreign_origin", LISTED, None),
    ("handshake", "cors_preflight", LISTED, "own_origin"),
    ("handshake", "get", reply({"status": "ok"}), None),
    ("handshake", "missing_session", BROKEN, None),
    ("handshake", "delete", BROKEN, None),
    ("handshake", "ended_session", error(-32000), None),
]


@pytest.mark.parametrize("era", SERVERS)
def test_a_conforming_server_passes_every_rule_of_its_era(era):
    with serving(SERVERS[era]()) as server:
        found = report(server.url, "--conformance", "--strict")
    own = [rule.name for rule in RULES if era in rule.eras]
    assert (rules_with("pass", found), found["exit_code"]) == (own, 0)
    assert rules_with("not_applicable", found) == [name for name in NAMES if name not in own]
    assert own == [rule for of, rule, *_ in FAULTS if of == era]
    assert "tools/call" not in server.methods


@pytest.mark.parametrize(
    ("era", "rule", "wrong", "situation"), FAULTS, ids=[f"{f[0]} {f[1]}" for f in FAULTS]
)
def test_one_fault_fails_one_rule(era, rule, wrong, situation):
    found = report_of(SERVERS[era](**{situation or rule: wrong}), "--conformance")
    [level] = [ruling["level"] for ruling in found["conformance"] if ruling["rule"] == rule]
    assert (found["outcome"], rules_with("fail", found), rules_with("unmeasured", found)) == (
        "up",
        [rule],
        [],
    )
    assert found["exit_code"] == (level == "must")


def test_strict_fails_on_a_should():
    assert report_of(strict_modern(get=BROKEN), "--conformance", "--strict")["exit_code"] == 1


@pytest.mark.parametrize(
    ("server", "rule", "result"),
    [
        (strict_handshake(foreign_origin=reply(status=400)), "foreign_origin", "pass"),
        (strict_handshake(version_negotiation=error(-32602, 200)), "version_negotiation", "pass"),
        (strict_handshake(missing_session=LISTED), "missing_session", "not_applicable"),
        (strict_handshake(delete=reply(status=405)), "ended_session", "not_applicable"),
        (strict_handshake(cors_preflight=reply(status=405)), "cors_preflight", "not_applicable"),
        (strict_modern(tools=answers(tools=TOOLS[:1], **TYPED)), "stable_order", "not_applicable"),
    ],
)
def test_what_the_specification_leaves_open_does_not_fail(server, rule, result):
    found = report_of(server, "--conformance", "--strict")
    assert (rule in rules_with(result, found), found["exit_code"]) == (True, 0)


def test_refusing_the_foreign_host_is_enough_against_rebinding():
    server = strict_modern(foreign_origin=LISTED)
    found = report_of(
        lambda r: reply(status=421) if r.headers["Host"] == "foreign.invalid" else server(r), "--conformance"
    )
    assert "foreign_origin" in rules_with("pass", found)


def test_only_a_server_on_loopback_must_refuse_a_foreign_origin(monkeypatch):
    monkeypatch.setattr("muster.check.conformance.rules.is_local", lambda _: False)
    found = report_of(strict_modern(foreign_origin=LISTED), "--conformance")
    assert ("foreign_origin" in rules_with("not_applicable", found), found["exit_code"]) == (True, 0)


@pytest.mark.parametrize(("wrong", "exit_code"), [(error(-32600), 0), (error(-32020, 200), 1)])
def test_for_the_method_header_the_status_is_a_must_and_the_code_a_should(wrong, exit_code):
    assert report_of(strict_modern(missing_method_header=wrong), "--conformance")["exit_code"] == exit_code


@pytest.mark.parametrize(
    ("second", "result"), [(shuffling(), "fail"), (LISTED, "pass"), (error(-32602, 200), "pass")]
)
def test_the_order_is_followed_past_an_empty_cursor(second, result):
    first = answers(tools=[tool("x"), tool("y")], nextCursor="", **TYPED)

    def tools(request):
        page = second if "cursor" in request.params else first
        return page(request) if callable(page) else page

    assert "stable_order" in rules_with(result, report_of(strict_modern(tools=tools), "--conformance"))


def test_an_old_server_is_spared_what_can_break_it():
    with serving(strict_handshake("2025-03-26")) as server:
        found = report(server.url, "--conformance")
    assert rules_with("skipped", found) == ["malformed_json", "unknown_method"]
    asked = {"tools/list", "initialize", "notifications/initialized", "ping", "GET", "OPTIONS", "DELETE"}
    assert set(server.methods) == asked


def test_http_sse_is_asked_with_a_foreign_origin():
    def guarded(server):
        return lambda request: reply(status=403) if "Origin" in request.headers else server(request)

    def per_stream():
        """Each stream has a queue of its own, as each client of a real server has."""
        servers = [http_sse()]

        def answer(request):
            if "Origin" in request.headers:
                return [head(200, EVENTS), HOLD]
            if request.verb == "GET":
                servers.append(http_sse())
            return servers[-1](request)

        return answer

    assert rules_with("fail", report_of(per_stream(), "--conformance")) == ["foreign_origin"]
    assert rules_with("pass", report_of(guarded(per_stream()), "--conformance")) == ["foreign_origin"]


def test_nothing_follows_a_429():
    with serving(strict_modern(unknown_method=reply(status=429))) as server:
        found = report(server.url, "--conformance")
    assert (rules_with("pass", found), rules_with("fail", found)) == (["malformed_json"], [])
    assert (server.methods[-1], found["exit_code"]) == ("muster/unknown", 3)


def test_a_server_that_broke_is_not_judged_on_the_other_rules():
    healthy, crashed = strict_modern(), []

    def answer(request):
        crashed.extend([True] * (request.method == "muster/unknown"))
        return BROKEN if crashed else healthy(request)

    found = report_of(answer, "--conformance")
    assert (rules_with("fail", found), len(rules_with("unmeasured", found))) == (["unknown_method"], 10)


def test_a_login_leaves_it_unmeasured():
    found = report_of(lambda _: reply(status=401), "--conformance")
    assert (rules_with("unmeasured", found), found["exit_code"]) == (NAMES, 3)
    assert text_of(lambda _: reply(status=401), "--conformance").count("wants credentials") == 1


def test_without_the_option_no_wrong_request_is_sent():
    with serving(strict_modern()) as server:
        assert report(server.url)["conformance"] is None
    assert server.methods == ["tools/list", "server/discover", "initialize"]


@pytest.mark.parametrize(
    ("sdk", "modes", "passes", "fails"),
    [
        ("mcp-2", "stateful", 17, []),
        ("mcp-1", "stateful", 8, ["unknown_method"]),
        ("mcp-1.9.3", "stateless", 2, ["foreign_origin"]),
        ("mcp-1.9.4", "stateful", 3, ["foreign_origin"]),
    ],
)
def test_the_official_python_sdk_which_still_works_afterwards(sdk, modes, passes, fails):
    with official(sdk, modes) as url:
        found = report(url, "--conformance")
        assert report(url)["outcome"] == "up"
    assert (len(rules_with("pass", found)), rules_with("fail", found)) == (passes, fails)
