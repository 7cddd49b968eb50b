"""The printed command is run by a real shell and a real curl."""

import itertools
import textwrap

import pytest

from tests.muster.check.running import redirect, run, shell
from tests.workers.probe.servers import (
    TYPED,
    answers,
    error,
    greeting,
    handshake,
    http_sse,
    modern,
    result,
    tool,
    welcome,
)
from tests.workers.probe.wire import JSON, reply, serving

BROKEN = error(-32603, 500, "It broke")
SHELL = "'\"; touch owned; $(touch owned) `touch owned` \\' #"


def printed(text):
    lines = text.partition("To repeat the marked step\n")[2].partition("\n\n")[0]
    return "\n".join(line for line in textwrap.dedent(lines).split("\n") if not line.startswith("First set"))


def essence(request):
    """A session is new each time, and curl asks for no compression by saying nothing."""
    headers = {name.lower(): value for name, value in request.headers.items()}
    headers.pop("accept-encoding", None)
    headers.pop("content-length", None)
    return request.verb, request.path, request.body, headers | {"mcp-session-id": "mcp-session-id" in headers}


def failing_page(cursor):
    def tools(request):
        return BROKEN if request.params else answers(tools=[tool("a")], nextCursor=cursor)(request)

    return tools


def with_live_sessions():
    """Only a session that has been initialized and not ended, with its cookie, gets as far as the fault."""
    numbers, ready = itertools.count(), set()

    def initialize(request):
        number = next(numbers)
        return reply(greeting(request), headers=JSON | {"Mcp-Session-Id": number, "Set-Cookie": "node=7"})

    def session(request):
        return request.headers["Mcp-Session-Id"], request.headers["Cookie"]

    return handshake(
        initialize=initialize,
        initialized=lambda request: ready.add(session(request)) or reply(status=202),
        DELETE=lambda request: ready.discard(session(request)) or reply(),
        tools=lambda request: BROKEN if session(request) in ready else reply(status=404),
    )


def moved(path):
    return lambda request: redirect(path) if request.path == "/mcp" else BROKEN


def repeat(answer, folder, url="{origin}/mcp", options=(), **variables):
    with serving(answer) as server:
        url = url.format(origin=server.origin, host=server.origin.removeprefix("http://"))
        command = printed(run(url, *options).stdout)
        owned = [request for request in server.requests if not options or "X-Key" in request.headers]
        failed = [request for request in owned if request.verb == "POST"][-1]
        server.requests.clear()
        done = shell(command, folder, MCP_URL=url, **variables)
    assert (done.returncode, done.stderr) == (0, ""), command
    assert essence(server.requests[-1]) == essence(failed)
    assert "It broke" in done.stdout
    assert not (folder / "owned").exists()
    return command


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(lambda _: BROKEN, id="initialize"),
        pytest.param(with_live_sessions(), id="session and cookie"),
        pytest.param(handshake(initialize=welcome(session=None), tools=BROKEN), id="stateless"),
        pytest.param(handshake(tools=failing_page(SHELL + "\n\x1b")), id="cursor"),
        pytest.param(
            handshake(initialize=welcome(session=SHELL.replace(" ", ">")), tools=BROKEN), id="session"
        ),
        pytest.param(moved("/a';>owned;'$(touch${IFS}owned)/[1-2]"), id="redirect"),
    ],
)
def test_it_repeats_the_failing_request(answer, tmp_path):
    repeat(answer, tmp_path)


def test_a_modern_page_needs_no_handshake(tmp_path):
    def opening(request):
        page = result(request, tools=[tool("a")], nextCursor="2", **TYPED)
        return BROKEN if "cursor" in request.params else reply(page)

    assert repeat(modern(opening=opening), tmp_path).count("curl ") == 1


def test_over_http_sse_it_opens_a_stream_of_its_own(tmp_path):
    servers = [http_sse()]

    def broken(request):
        return {"jsonrpc": "2.0", "id": request.body["id"], "error": {"code": -32603, "message": "It broke"}}

    def answer(request):
        if request.verb == "GET":
            servers.append(http_sse("/messages?a=';touch$IFS'owned;$(touch$IFS'owned')", tools=broken))
        return servers[-1](request)

    repeat(answer, tmp_path)


@pytest.mark.parametrize("url", ["{origin}/mcp?token=hunter2", "http://me:hunter2@{host}/mcp"])
def test_the_urls_secret_comes_from_a_variable(url, tmp_path):
    assert "hunter2" not in repeat(lambda _: BROKEN, tmp_path, url)


def test_a_header_comes_from_a_variable(tmp_path):
    value = f"hunter2 {SHELL}"
    command = repeat(with_live_sessions(), tmp_path, options=["-H", f"X-Key: {value}"], HEADER_X_KEY=value)
    assert "hunter2" not in command
    assert "HEADER_X_KEY" in shell(command, tmp_path).stderr
