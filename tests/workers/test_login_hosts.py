import json
import time

import pytest

from muster.lab.servers import Reply
from muster_core.broker.keys import held_name
from tests.workers.probe.logins import RESOURCE, SERVER, sound
from workers.pacing import TurnRequest

METADATA = "login.test/.well-known/oauth-authorization-server"


@pytest.fixture
def check_all(web):
    issuer = web.url("login.test")
    server = (
        json.dumps(sound(token_endpoint="https://login.test/token")[SERVER])
        .replace("ORIGIN", issuer)
        .encode()
    )

    def refusal(request):
        named = web.url(request.host, "/resource")
        return Reply(401, headers=f'WWW-Authenticate: Bearer resource_metadata="{named}"\r\n')

    def resource(request):
        return Reply(200, json.dumps(sound(web.url(request.host), [issuer])[RESOURCE]).encode())

    web.pages = {
        "/mcp": refusal,
        "/resource": resource,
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


def test_a_dead_login_host_is_asked_once_for_each_path_and_again_by_the_next_check(web, check_all):
    web.pages[METADATA] = web.pages["/.well-known/openid-configuration"] = Reply(502)
    report, checks = check_all(20)
    assert {(check.reviewed, len(check.login_failing_clients)) for check in checks} == {(True, 4)}
    assert all(seen.deep_postponed for seen in report.results) and logins(web) == 2


def test_metadata_that_gets_no_turn_is_not_missing_and_is_asked_for_again(web, check_all):
    web.pacer.reserve([TurnRequest("login.test", 0, 1, 500)])
    report, (check,) = check_all(1)
    assert (check.outcome, check.auth_kind, check.oauth_pkce, check.deep) == ("gated", "oauth", None, False)
    assert (check.findings, check.reviewed) == ([], False)
    assert report.results[0].deep_postponed and not logins(web)
