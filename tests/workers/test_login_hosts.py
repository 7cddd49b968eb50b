import json
import time

import pytest

from muster.lab.servers import Reply
from muster_core.broker.keys import held_name
from workers.pacing import TurnRequest

METADATA = "login.test/.well-known/oauth-authorization-server"


@pytest.fixture
def check_all(web):
    issuer = web.url("login.test")
    resource = json.dumps({"authorization_servers": [issuer]}).encode()
    server = json.dumps({"issuer": issuer, "code_challenge_methods_supported": ["S256"]}).encode()
    web.pages = {
        "/mcp": Reply(401, headers='WWW-Authenticate: Bearer resource_metadata="/resource"\r\n'),
        "/resource": Reply(200, resource),
        METADATA: Reply(200, server),
    }
    return lambda count: web.run(
        [web.job(f"{n}.test", "/mcp", deep=True, delay=n / 100) for n in range(count)]
    )


def logins(web):
    return [request.host for request in web.requests].count("login.test")


def test_endpoints_behind_one_issuer_share_one_request_to_it(web, check_all):
    _, checks = check_all(100)
    assert [(check.deep, check.oauth_pkce) for check in checks] == [(True, True)] * 100
    assert logins(web) == sum("oauth/server" in check.steps for check in checks) == 1


def test_the_wait_for_a_login_host_is_no_part_of_the_check(web, check_all):
    web.pacer.reserve([TurnRequest("login.test", 0, 1, 10)])
    began = time.monotonic()
    _, (check,) = check_all(1)
    assert check.oauth_pkce and check.total_ms < (time.monotonic() - began - 5) * 1000


def test_a_login_host_s_429_holds_only_that_host(web, check_all):
    web.pages[METADATA] = Reply(429, headers="Retry-After: 200\r\n")
    report, _ = check_all(3)
    assert {(seen.outcome, seen.retry_after, seen.deep_postponed) for seen in report.results} == {
        ("gated", None, True)
    }
    assert (web.pacer.held(), logins(web)) == ({held_name("login.test")}, 1)


def test_metadata_that_gets_no_turn_is_not_missing_and_is_asked_for_again(web, check_all):
    web.pacer.reserve([TurnRequest("login.test", 0, 1, 500)])
    report, (check,) = check_all(1)
    assert (check.outcome, check.auth_kind, check.oauth_pkce, check.deep) == ("gated", "oauth", None, False)
    assert "oauth_metadata_missing" not in check.findings
    assert report.results[0].deep_postponed and not logins(web)
