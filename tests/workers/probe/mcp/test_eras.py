import threading

import msgspec
import pytest

from tests.workers.probe.probing import LOOPBACK, check_of, probe_server
from tests.workers.probe.servers import (
    INFO,
    TOOLS,
    TYPED,
    answers,
    discovers,
    error,
    greeting,
    handshake,
    in_turn,
    modern,
    welcome,
)
from tests.workers.probe.wire import CLOSE, HOLD, HTML, reply
from workers.probe.mcp.replicas import NEW_CONNECTIONS

SESSION = ["initialize", "notifications/initialized", "tools/list", *["ping"] * NEW_CONNECTIONS, "DELETE"]


@pytest.mark.parametrize(
    "opening",
    [
        reply(b"oops", 500, HTML),
        reply(b"no session", 404, HTML),
        reply(),
        reply(status=202),
        CLOSE,
        b"garbage\r\n\r\n",
        error(-32601, 200),
        error(-32600),
        error(-32001),
        error(-32022, supported=["2025-11-25", "2025-06-18"]),
        answers(tools=TOOLS),
    ],
)
def test_without_evidence_of_the_modern_era_discover_is_never_sent(opening):
    seen, server = probe_server(handshake(opening=opening))
    check = seen.check
    assert (check.outcome, check.era, check.protocol_version, check.tool_count) == (
        "up",
        "handshake",
        "2025-06-18",
        3,
    )
    assert server.methods == ["tools/list", *SESSION]


def test_a_server_that_ignores_the_opening_request_is_up():
    check = check_of(handshake(opening=HOLD), timeout=4)
    assert (check.outcome, check.era, check.dual_era) == ("up", "handshake", None)
    assert check.statuses == [None, 200, 202, 200, *[200] * NEW_CONNECTIONS, 200]


def test_a_server_that_wakes_up_late_is_still_modern():
    awake, ready = threading.Event(), modern(initialize=welcome())

    def answer(request):
        if request.method == "initialize":
            awake.set()
        awake.wait()
        return ready(request)

    seen, server = probe_server(answer, timeout=5)
    assert (seen.check.outcome, seen.check.era, seen.check.dual_era) == ("up", "modern", True)
    assert server.methods[-1] == "DELETE"


@pytest.mark.parametrize("opening", [answers(tools=TOOLS, **TYPED), error(-32020), error(-32601, 404)])
@pytest.mark.parametrize(
    "discover",
    [discovers("2025-11-25"), error(-32601, 404), error(-32601, 200), reply(status=500), reply(status=401)],
)
def test_evidence_that_discover_does_not_confirm_is_not_modern(opening, discover):
    check = check_of(handshake(opening=opening, discover=discover))
    assert (check.outcome, check.era, check.tool_count) == ("up", "handshake", 3)


def test_a_modern_server_is_recorded_in_full():
    capabilities = {
        "tools": {},
        "prompts": {},
        "resources": {},
        "logging": None,
        "extensions": {"x/tasks": {}},
    }
    seen, server = probe_server(
        modern(
            opening=answers(tools=TOOLS, resultType="complete", ttlMs=60_000, cacheScope="public"),
            discover=discovers("2026-07-28", capabilities=capabilities, serverInfo=INFO),
            prompts=answers(prompts=[{"name": "p"}], **TYPED),
            resources=answers(resources=[{"uri": "a:1"}, {"uri": "a:2"}], **TYPED),
        ),
        round=1800,
        attempt=2,
    )
    check = seen.check
    assert (check.era, check.protocol_version, check.dual_era, check.framing) == (
        "modern",
        "2026-07-28",
        False,
        "json",
    )
    assert (check.server_name, check.server_version, check.auth_kind) == ("fake", "1.2", "none")
    assert (check.capabilities, check.extensions) == (
        ["extensions", "prompts", "resources", "tools"],
        ["x/tasks"],
    )
    assert (check.tool_count, check.prompt_count, check.resource_count) == (3, 1, 2)
    assert (check.cache_ttl_ms, check.cache_scope, check.session_issued) == (60_000, "public", False)
    assert (check.round.timestamp(), check.attempt, check.region, check.address) == (
        1800,
        2,
        "test",
        "127.0.0.1",
    )
    assert (check.steps, check.statuses, server.connections) == (server.methods, [200, 200, 200, 200, 400], 1)


def test_requests_say_who_asks_and_nothing_more():
    settings = msgspec.structs.replace(LOOPBACK, contact="https://example.org/probe")
    _, server = probe_server(handshake(), settings=settings)
    opening, initialize, notification, tools, *pings, delete = server.requests
    assert [request.body.get("id") for request in server.requests] == [
        1,
        2,
        None,
        3,
        *range(4, 4 + len(pings)),
        None,
    ]
    assert (opening.headers["MCP-Protocol-Version"], opening.headers["Mcp-Method"]) == (
        "2026-07-28",
        "tools/list",
    )
    assert opening.params["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28"
    assert (initialize.params["protocolVersion"], initialize.params["clientInfo"]["name"]) == (
        "2025-11-25",
        "MusterProbe",
    )
    assert "MCP-Protocol-Version" not in initialize.headers
    for request in (notification, tools, delete):
        assert (request.headers["MCP-Protocol-Version"], request.headers["Mcp-Session-Id"]) == (
            "2025-06-18",
            "s1",
        )
    for request in server.requests:
        assert request.headers["User-Agent"].startswith("MusterProbe/")
        assert request.headers["User-Agent"].endswith("(+https://example.org/probe)")
        assert request.headers["Accept"] == "application/json, text/event-stream"
        assert not {"Origin", "Authorization"} & set(request.headers)


def test_a_server_of_both_eras_is_modern_and_its_session_is_ended():
    seen, server = probe_server(modern(initialize=welcome()))
    assert (seen.check.outcome, seen.check.era, seen.check.dual_era) == ("up", "modern", True)
    assert server.methods[2:] == SESSION


@pytest.mark.parametrize("trouble", [reply(status=500), reply(status=429), reply(status=401), CLOSE, HOLD])
def test_the_extras_of_a_deep_check_never_change_the_outcome(trouble):
    discover = discovers("2026-07-28", capabilities={"tools": {}, "prompts": {}})
    check = check_of(modern(discover=discover, prompts=trouble, initialize=trouble), timeout=3)
    assert (check.outcome, check.tool_count, check.prompt_count, check.dual_era, check.findings) == (
        "up",
        3,
        None,
        None,
        [],
    )


@pytest.mark.parametrize("code", [-32022, -32004])
def test_a_later_modern_revision_is_taken_from_the_refusal(code):
    later = modern(discover=discovers("2027-03-01"))

    def answer(request):
        if request.headers["MCP-Protocol-Version"] == "2027-03-01":
            return later(request)
        return error(code, supported=["2027-03-01"])

    check = check_of(answer)
    assert (check.outcome, check.era, check.protocol_version, check.tool_count) == (
        "up",
        "modern",
        "2027-03-01",
        3,
    )


def test_a_modern_server_without_tools_is_up():
    check = check_of(modern(opening=error(-32601, 404), discover=discovers("2026-07-28", capabilities={})))
    assert (check.outcome, check.era, check.described, check.tool_count) == ("up", "modern", True, None)


def test_tools_are_not_asked_of_a_server_that_declares_none():
    seen, server = probe_server(handshake(initialize=welcome(capabilities={})), era="handshake")
    assert (seen.check.outcome, seen.check.tool_count, seen.tool_list) == ("up", None, None)
    assert "tools/list" not in server.methods


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        (modern(opening=answers(tools=TOOLS)), ("degraded", "missing_result_type", "modern", 3)),
        (modern(opening=reply(status=500)), ("degraded", "server_error", "modern", None)),
        (modern(opening=in_turn(CLOSE, answers(tools=TOOLS, **TYPED))), ("up", "", "modern", 3)),
        (modern(discover=reply(status=500)), ("degraded", "server_error", "modern", 3)),
        (modern(discover=reply(status=429)), ("up", "", "modern", 3)),
        (
            handshake(opening=answers(tools=TOOLS), initialize=error(-32601, 200)),
            ("degraded", "no_initialize", "unknown", 3),
        ),
        (
            handshake(initialize=lambda r: reply(greeting(r, r.params["protocolVersion"]))),
            ("up", "", "handshake", 3),
        ),
        (handshake(initialize=welcome("2026-07-28")), ("degraded", "invalid_result", "handshake", 3)),
        (handshake(initialize=welcome(serverInfo=None)), ("degraded", "invalid_result", "handshake", 3)),
        (handshake(tools=answers(tools=None)), ("degraded", "invalid_result", "handshake", None)),
        (handshake(tools=error(-32603, 200)), ("degraded", "rpc_error", "handshake", None)),
        (handshake(initialized=reply(status=500)), ("up", "", "handshake", 3)),
    ],
)
def test_half_working_servers(server, expected):
    check = check_of(server)
    assert (check.outcome, check.reason, check.era, check.tool_count) == expected


@pytest.mark.parametrize(
    ("server", "finding"),
    [
        (handshake(initialize=welcome("1.0")), "unknown_version"),
        (handshake(initialize=welcome(serverInfo={"name": "x"})), "incomplete_server_info"),
        (modern(opening=answers(tools=TOOLS, resultType="complete")), "missing_cache_hints"),
    ],
)
def test_faults_that_stop_every_client_keep_their_findings(server, finding):
    check = check_of(server)
    assert (check.outcome, check.findings) == ("degraded", [finding])


@pytest.mark.parametrize(
    "refusal",
    [
        error(-32602, 200, supported=["2024-11-05", "2025-03-26"]),
        error(-32022, supported=["2025-03-26"]),
        error(-32000, message="Unsupported protocol version 2025-11-25 (supported: 2025-03-26)"),
        reply(b"Unsupported protocol version (supported versions: 2025-03-26, 2024-11-05)", 400, HTML),
    ],
)
def test_a_version_that_the_server_names_is_offered_once(refusal):
    seen, server = probe_server(handshake(initialize=in_turn(refusal, welcome("2025-03-26"))))
    assert (seen.check.outcome, server.requests[2].params["protocolVersion"]) == ("degraded", "2025-03-26")
    seen, server = probe_server(handshake(initialize=refusal))
    assert (seen.check.outcome, server.methods.count("initialize")) == ("down", 2)
