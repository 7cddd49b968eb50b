import re
from pathlib import Path

import pytest

from muster_core.records.reasons import REASONS
from tests.workers.probe.probing import check_of
from tests.workers.probe.responders.pages import CLOUDFLARE, PAGES, page
from tests.workers.probe.servers import TOOLS, TYPED, error, handshake, modern, result, tool
from tests.workers.probe.wire import JSON, reply
from workers.probe import Step
from workers.probe.facts.platform import platform_and_cdn
from workers.probe.responders.vendors import VENDORS


@pytest.mark.parametrize(("vendor", "reason", "answer"), PAGES, ids=[f"{v}-{r}" for v, r, _ in PAGES])
@pytest.mark.parametrize("era", ["unknown", "sse"])
def test_a_vendors_page_is_known(vendor, reason, answer, era):
    check = check_of(lambda _: answer, era=era)
    assert (check.outcome, check.reason, check.era) == (REASONS[reason].outcome, reason, "unknown")
    assert re.search(rf"HTTP \d+ from {vendor}$", check.detail)
    if VENDORS[vendor].role in ("platform", "cdn"):
        assert check.platform == vendor


def test_every_vendor_with_a_page_is_tried_and_every_vendor_is_documented():
    assert {name for name, row in VENDORS.items() if row.blocked or row.gone or row.sign_in} == {
        name for name, _, _ in PAGES
    }
    manual = (Path(__file__).parents[4] / "docs/reference/platforms.md").read_text(encoding="utf-8")
    listed = re.findall(
        r"^\| (platform|cdn|bot wall|firewall|filter|sign-in) \| (.*) \|$", manual, re.MULTILINE
    )
    assert {name: role for role, names in listed for name in re.findall(r"`([\w-]+)`", names)} == {
        name: row.role for name, row in VENDORS.items()
    }


def test_a_server_that_quotes_such_pages_is_taken_at_its_own_word():
    quotes = "DEPLOYMENT_DISABLED, error code: 1000, anubis_challenge, this web app is stopped"
    described = modern(opening=lambda asked: reply(result(asked, tools=[tool("a", title=quotes)], **TYPED)))
    assert check_of(described).outcome == "up"
    assert check_of(handshake(tools=error(-32603, 200, quotes))).reason == "rpc_error"


@pytest.mark.parametrize("answer", [answer for _, _, answer in PAGES], ids=[f"{v}-{r}" for v, r, _ in PAGES])
def test_no_vendors_sign_outranks_a_401(answer):
    check = check_of(lambda _: re.sub(rb"\d{3}", b"401", answer, count=1), era="modern")
    assert (check.outcome, check.reason) == ("gated", "login_required")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (page(401, '{"error_code": 1001, "message": "No"}', **CLOUDFLARE), "login_required"),
        (page(403, '{"error_code": 1001, "message": "Invalid API key"}', **CLOUDFLARE), "forbidden"),
        (page(400, '{"error_code": 1010, "message": "Missing API key"}'), "login_required"),
        (page(403, "Invalid API key, error code: 1002", **CLOUDFLARE), "forbidden"),
        (page(500, "error code: 1000"), "server_error"),
        (page(500, "<p>errorCode: 1005</p>", **CLOUDFLARE), "server_error"),
        (page(502, '{"upstream": "ERR_NGROK_3200 <title>DDoS-Guard</title>"}'), "server_error"),
        (page(403, "API key is missing\nRequest blocked."), "forbidden"),
        (page(500, "Failed\ndeployment_not_found"), "server_error"),
        (page(404, "Not found - Request ID: 7"), "wrong_path"),
        (
            page(402, '{"error": "usage_exceeded", "upgrade_url": "/"}', Server="Netlify"),
            "payment_unexplained",
        ),
        (page(503, "<title>Just a moment...</title>"), "server_error"),
        (page(503, "<title>One moment, please</title>"), "server_error"),
        (page(503, "<h2>The request is blocked.</h2>"), "server_error"),
        (page(503, "<p>This store is unavailable</p>"), "server_error"),
        (page(500, "<title>Access denied</title>Reference #12"), "server_error"),
        (page(200, '<a href="https://firebase.google.com/docs/hosting">Welcome</a>'), "not_mcp"),
        (
            page(200, '<p>We get past px-captcha and anubis_challenge.<form action="/oauth2/start">'),
            "not_mcp",
        ),
        (page(302, Location="https://example.org/reviews/www.okta.com"), "redirect"),
        (page(503, "The service is waking up."), "waking_up"),
        (page(429, X_Render_Routing="hibernate-rate-limited"), "throttled"),
    ],
)
def test_words_that_any_server_might_use_are_no_vendors_sign(answer, reason):
    check = check_of(lambda _: answer)
    assert check.reason == reason and " from " not in (check.detail or "")


def test_a_function_that_crashes_on_the_opening_request_is_not_gone():
    crash = page(500, "A server error has occurred", X_Vercel_Error="FUNCTION_INVOCATION_FAILED")
    assert check_of(handshake(opening=crash)).outcome == "up"


@pytest.mark.parametrize(
    ("headers", "platform", "cdn"),
    [
        ({}, None, None),
        ({"Server": "nginx"}, None, None),
        ({"Server": "acme-frontend"}, None, None),
        ({"Server": "Google Frontend"}, "google-cloud", None),
        (CLOUDFLARE, "cloudflare", "cloudflare"),
        (CLOUDFLARE | {"rndr-id": "1"}, "render", "cloudflare"),
        ({"Server": "Fly/1a2b"}, "fly", None),
        ({"x-amz-apigw-id": "1", "X-Amz-Cf-Id": "1"}, "aws-api-gateway", "cloudfront"),
    ],
)
def test_a_working_server_shows_its_platform(headers, platform, cdn):
    server = modern(opening=lambda asked: reply(result(asked, tools=TOOLS, **TYPED), headers=JSON | headers))
    check = check_of(server, era="modern")
    assert (check.outcome, check.platform, check.cdn) == ("up", platform, cdn)


@pytest.mark.parametrize(
    ("names", "platform"),
    [
        (["mcp.example.org", "cname.vercel-dns.com."], "vercel"),
        (["a-b.eu.run.app"], "cloud-run"),
        (["a.lambda-url.us-east-1.on.aws"], "aws-lambda"),
        (["a.ecs.us-east-1.on.aws", "b.us-east-1.elb.amazonaws.com"], "aws-ecs"),
        (["a.transfer-webapp.us-east-1.on.aws"], None),
        (["a.execute-api.eu-west-1.amazonaws.com"], "aws-api-gateway"),
        (["a.gateway.bedrock-agentcore.us-east-1.amazonaws.com"], "aws-agentcore"),
        (["a.elb.eu-west-1.amazonaws.com"], "aws-load-balancer"),
        (["a.eu-west-1.awsapprunner.com"], "aws-app-runner"),
        (["a.1.azurestaticapps.net", "b.p.azurewebsites.net"], "azure-static-web-apps"),
        (["notfly.dev", "fly.dev.example.org"], None),
    ],
)
def test_a_silent_server_shows_it_by_its_names(names, platform):
    assert platform_and_cdn(names, [], None) == (platform, None)


@pytest.mark.parametrize(
    ("name", "platform"),
    [
        ("a.b.eastus.azurecontainerapps.io", "azure-container-apps"),
        ("a.azurewebsites.net", "azure-app-service"),
    ],
)
def test_the_name_tells_apart_the_azure_products_that_share_a_login(name, platform):
    step = Step("initialize", status=401, headers={"x-ms-middleware-request-id": "1"})
    assert platform_and_cdn([name], [step], step) == (platform, None)
