import itertools

import pytest

from dispatcher.planning.hints import Hint
from tests.workers.probe.probing import check_of, probe_server
from tests.workers.probe.servers import (
    TOOLS,
    answers,
    discovers,
    error,
    handshake,
    http_sse,
    modern,
    welcome,
)
from tests.workers.probe.wire import EVENTS, HOLD, head, reply

SERVERS = {"modern": modern, "handshake": handshake, "sse": http_sse}


def test_a_routine_check_of_a_modern_server_is_one_request_and_records_only_what_it_saw():
    seen, server = probe_server(modern(), era="modern")
    check = seen.check
    assert server.methods == ["tools/list"]
    assert (check.outcome, check.era, check.tool_count, check.server_name) == ("up", "modern", 3, "fake")
    assert (check.described, check.capabilities, check.dual_era) == (False, None, None)


@pytest.mark.parametrize(("era", "first"), [("handshake", "initialize"), ("sse", "GET")])
def test_a_remembered_era_is_spared_the_opening_request(era, first):
    seen, server = probe_server(SERVERS[era](), era=era)
    assert (seen.check.outcome, seen.check.dual_era, server.methods[0]) == ("up", None, first)
    assert not any(request.modern for request in server.requests)


@pytest.mark.parametrize(("hint", "era"), list(itertools.permutations(SERVERS, 2)))
def test_a_change_of_era_is_noticed_and_is_no_outage(hint, era):
    seen, _ = probe_server(SERVERS[era](), era=hint)
    assert (seen.check.outcome, seen.check.era, seen.seen.era, seen.check.tool_count) == ("up", era, era, 3)


@pytest.mark.parametrize(
    ("hint", "server", "era"),
    [
        ("handshake", modern(initialize=error(-32601, 404)), "modern"),
        ("handshake", modern(initialize=HOLD), "modern"),
        ("modern", handshake(opening=answers(tools=TOOLS)), "handshake"),
        ("sse", handshake(GET=[head(200, EVENTS), HOLD]), "handshake"),
    ],
)
def test_a_change_is_noticed_however_the_old_way_fails(hint, server, era):
    check = check_of(server, era=hint, timeout=4)
    assert (check.outcome, check.era) == ("up", era)


def test_a_deep_check_notices_an_added_era():
    assert check_of(modern(initialize=welcome()), era="handshake", deep=True).era == "modern"


@pytest.mark.parametrize("hint", SERVERS)
@pytest.mark.parametrize("status", [401, 503])
def test_a_hint_is_not_an_observation(hint, status):
    check = check_of(lambda _: reply(status=status), era=hint)
    assert (check.era, check.protocol_version, check.session_issued) == ("unknown", None, None)
    assert check.reason == {401: "login_required", 503: "server_error"}[status]


def test_a_modern_server_that_fails_discover_is_not_remembered_as_modern():
    seen, _ = probe_server(modern(discover=reply(status=500)))
    hint = Hint("modern")
    hint.learn(seen.seen, 0, True)
    assert (seen.check.era, hint.era) == ("modern", "unknown")


def test_no_such_method_is_confirmed_even_where_a_modern_server_is_remembered():
    missing = error(-32601, 404)
    toolless = modern(opening=missing, discover=discovers("2026-07-28", capabilities={}))
    servers = [toolless, handshake(opening=missing), lambda _: missing]
    checks = [check_of(server, era="modern") for server in servers]
    assert [(check.outcome, check.era) for check in checks] == [
        ("up", "modern"),
        ("up", "handshake"),
        ("down", "unknown"),
    ]
    assert checks[0].steps == ["tools/list", "server/discover"]
