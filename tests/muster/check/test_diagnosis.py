import pytest

from muster_core.records.reasons import REASONS
from tests.muster.check.running import AUTHORITY, certified, redirect, report, report_of, text_of
from tests.workers.probe.logins import RESOURCE, SERVER, login, sound
from tests.workers.probe.servers import LANDING_PAGE, error, handshake, http_sse, in_turn, listed, modern
from tests.workers.probe.wire import CLOSE, EVENTS, HOLD, HTML, head, reply, serving
from workers.explain.diagnosis import KNOWN_MISTAKES

NOT_FOUND = reply(status=404)
LOST = error(-32001, 404, "Session not found")


def case(answer, *options, **keywords):
    if isinstance(answer, bytes):
        return case(lambda _: answer, *options, **keywords)
    return lambda root: report_of(answer, *(root if part == "ROOT" else part for part in options), **keywords)


def moved(path):
    server = modern()
    return lambda request: server(request) if request.path == path else redirect(path)


def on_get(*parts):
    return lambda request: parts if request.verb == "GET" else reply(status=405)


def speaking_plain_http(_):
    def refuse(sock, _):
        sock.recv(65536)
        sock.sendall(reply(status=400))

    with serving(None) as server:
        server.finish_request = refuse
        return report(server.url.replace("http:", "https:"))


def login_beside(*options):
    def check(_):
        with serving(login(sound())) as issuer:
            return report_of(login(sound(servers=[issuer.origin])), *options)

    return check


TRUSTED = ("--ca-file", "ROOT")

# For each mistake: what shows it, a near miss, and the diagnosis of that one.
CASES = {
    "redirect_to_http": (
        case(lambda request: redirect(f"http://{request.headers['Host']}/mcp/"), *TRUSTED, tls=certified()),
        case(moved("/v2"), *TRUSTED, tls=certified()),
        None,
    ),
    "redirect_to_login": (
        case(redirect("https://sso.example.test/", 302)),
        case(redirect("https://lessons.example.test/authors")),
        "redirect_elsewhere",
    ),
    "redirect_elsewhere": (case(redirect("https://new.example.test/mcp")), case(moved("/v2")), None),
    "redirect_loop": (case(redirect("/mcp")), case(reply(status=302)), "redirect"),
    "not_tls": (speaking_plain_http, case(modern(), *TRUSTED, tls=certified()), None),
    "needs_tls": (
        case(reply(b"<p>The plain HTTP request was sent to HTTPS port</p>", 400, HTML)),
        case(reply(b"<p>Bad Request</p>", 400, HTML)),
        "http_error",
    ),
    "self_signed_certificate": (
        case(modern(), tls=certified(chain=True)),
        case(modern(), *TRUSTED, tls=certified(chain=True)),
        None,
    ),
    "incomplete_chain": (
        case(modern(), tls=certified()),
        case(modern(), *TRUSTED, tls=certified("other.test")),
        "certificate_wrong_name",
    ),
    "buffering_proxy": (
        case(on_get(head(200, EVENTS), HOLD), path="/sse", timeout=1),
        case(on_get(head(200, EVENTS), CLOSE), path="/sse"),
        "no_endpoint_event",
    ),
    "asleep": (
        case(reply(status=502, headers={"Server": "railway-edge"})),
        case(reply(status=500, headers={"Server": "railway-edge"})),
        "server_error",
    ),
    "message_url": (
        case(reply(b"session_id is required", 400, HTML), path="/messages/"),
        case(reply(b"session_id is required", 400, HTML)),
        "http_error",
    ),
    "web_page": (case(LANDING_PAGE), case(reply({"hello": "world"})), "not_mcp"),
    "no_such_path": (case(NOT_FOUND), case(reply(status=502)), "server_error"),
    "lost_session": (
        case(handshake(tools=LOST)),
        case(handshake(tools=in_turn(LOST, lambda request: reply(listed(request))))),
        None,
    ),
    "credentials_refused": (case(login({}), "-H", "X-Key: expired"), case(login({})), "login_required"),
    "client_certificate": (
        case(reply(b"<h1>400 No required SSL certificate was sent</h1>", 400, HTML)),
        case(reply(b"<h1>API key or client certificate required</h1>", 403, HTML)),
        "forbidden",
    ),
    "private_login": (login_beside(), login_beside("--allow-networks", "127.0.0.1/32"), "oauth_login"),
    "nobody_can_log_in": (case(login({RESOURCE: sound()[RESOURCE]})), case(login({})), "login_required"),
    "some_cannot_log_in": (
        case(login(sound(response_types_supported=None))),
        case(login(sound())),
        "oauth_login",
    ),
    "unread_login": (
        case(login(sound() | {SERVER: reply(status=429)})),
        case(login(sound() | {SERVER: reply(status=502)})),
        "nobody_can_log_in",
    ),
    "broken_login": (
        case(login(sound(code_challenge_methods_supported=None))),
        case(login(sound(registration_endpoint=None, client_id_metadata_document_supported=None))),
        "oauth_login",
    ),
    "oauth_login": (case(login(sound())), case(login({SERVER: {}})), "login_required"),
    "older_transport": (case(http_sse(), path="/sse"), case(handshake(), path="/sse"), None),
    "final_slash": (case(moved("/mcp/")), case(moved("/mcp/v2")), None),
}


@pytest.fixture
def root(tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "root.pem")
    return tmp_path / "root.pem"


@pytest.mark.parametrize("code", KNOWN_MISTAKES)
def test_each_known_mistake_is_named_and_its_near_miss_is_not(code, root):
    shown, missed, instead = CASES[code]
    assert shown(root)["diagnosis"]["code"] == code
    assert (missed(root)["diagnosis"] or {}).get("code") == instead


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (handshake(initialize=[head(200, EVENTS), HOLD]), "buffering_proxy"),
        (on_get(HOLD), "buffering_proxy"),
        (handshake(initialize=[head(200, EVENTS), b": working\n\n", HOLD]), "read_timeout"),
    ],
)
def test_only_a_stream_without_a_byte_points_to_a_proxy(answer, code):
    assert report_of(answer, timeout=1)["diagnosis"]["code"] == code


def test_other_failures_get_the_words_of_their_reason():
    reason = REASONS["server_error"]
    found = report_of(handshake(tools=reply(status=500)))
    assert found["diagnosis"] == {"code": "server_error", "cause": reason.meaning, "fix": reason.fix}
    assert [(step["name"], step["status"]) for step in found["exchange"] if step["decisive"]] == [
        ("tools/list", 500)
    ]


def test_other_paths_are_suggested_and_never_requested():
    with serving(lambda _: NOT_FOUND) as server:
        fix = report(f"{server.origin}/api/sse")["diagnosis"]["fix"]
    assert fix.startswith("Try /mcp, /sse, /api/mcp or /api/sse/.")
    assert {request.path for request in server.requests} == {"/api/sse"}


@pytest.mark.parametrize(("answer", "refusals"), [(modern(), 1), (handshake(), 1), (http_sse(), 2)])
def test_the_refusal_of_another_era_is_called_no_fault(answer, refusals):
    text = text_of(answer)
    assert (text.count("no fault"), "error" in text, "curl" in text) == (refusals, False, False)


def test_a_working_login_needs_no_command():
    assert report_of(login(sound()))["repeat"] is None


def test_the_owner_sees_who_refused_and_in_which_words():
    headers = {"rndr-id": "1", "Server": "cloudflare"}
    text = text_of(lambda _: reply(b"<p>Host not allowed</p>", 403, headers))
    assert "  Reply         Host not allowed\n" in text
    assert "  Platform      render, behind cloudflare\n" in text
