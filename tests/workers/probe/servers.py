"""Correct servers of each era. A keyword replaces the answer to one step with a reply, or a function."""

import queue

from tests.workers.probe.wire import CLOSE, EVENTS, HTML, JSON, event, head, reply

INFO = {"name": "fake", "version": "1.2"}
TYPED = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
LANDING_PAGE = reply(b"<!doctype html><h1>Welcome</h1>", headers=HTML)


def tool(name, **fields):
    return {"name": name, "description": "A tool.", "inputSchema": {"type": "object"}} | fields


TOOLS = [tool("b"), tool("a"), tool("c")]


def result(request, **fields):
    return {"jsonrpc": "2.0", "id": request.body["id"], "result": fields}


def error(code, status=400, message="No.", headers=JSON, **data):
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message, "data": data}}
    return reply(body, status, headers)


def listed(request):
    return result(request, tools=TOOLS)


def greeting(request, version="2025-06-18", **fields):
    whole = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": INFO} | fields
    return result(request, **{name: value for name, value in whole.items() if value is not None})


def welcome(version="2025-06-18", session="s1", **fields):
    headers = JSON | ({"Mcp-Session-Id": session} if session else {})
    return lambda request: reply(greeting(request, version, **fields), headers=headers)


def answers(**fields):
    return lambda request: reply(result(request, **fields))


def in_turn(*replies):
    """One reply after the other, and the last from then on."""
    left = list(replies)
    return lambda request: _given(left.pop(0) if len(left) > 1 else left[0], request)


def handshake(**steps):
    return _routed(
        {
            "opening": error(-32000, message="No valid session ID"),
            "initialize": welcome(),
            "initialized": reply(status=202),
            "tools": answers(tools=TOOLS),
        }
        | steps
    )


def modern(**steps):
    identity = {"_meta": {"io.modelcontextprotocol/serverInfo": INFO}}
    return _routed(
        {
            "opening": answers(tools=TOOLS, **TYPED, **identity),
            "discover": discovers("2026-07-28", **identity),
            "initialize": error(-32022, supported=["2026-07-28"]),
            "initialized": reply(status=202),
            "tools": answers(tools=TOOLS),
        }
        | steps
    )


def discovers(*versions, capabilities=None, **fields):
    capabilities = {"tools": {}} if capabilities is None else capabilities
    return answers(supportedVersions=versions, capabilities=capabilities, **TYPED, **fields)


def http_sse(endpoint="/messages?session=1", refusal=None, accepted=None, tools=listed):
    outbox = queue.Queue()

    def stream():
        yield head(200, EVENTS) + b": hello\n\nevent: endpoint\ndata: %s\n\n" % endpoint.encode()
        try:
            while (message := outbox.get(timeout=10)) is not CLOSE:
                yield event(message)
        except queue.Empty:
            pass
        yield CLOSE

    def answer(request):
        if request.verb == "GET":
            return stream()
        if not request.path.startswith("/messages"):
            return refusal or reply(b"Method Not Allowed", 405, HTML)
        if request.method == "initialize":
            outbox.put(greeting(request, "2024-11-05"))
        elif request.method == "tools/list":
            outbox.put(tools(request))
        elif request.method == "ping":
            outbox.put(result(request))
        return accepted or reply(b"Accepted", 202, HTML)

    return answer


def _routed(steps):
    names = {"server/discover": "discover", "notifications/initialized": "initialized"}
    defaults = {"GET": reply(status=405), "DELETE": reply(), "ping": answers()}

    def answer(request):
        name = names.get(request.method, request.method.removesuffix("/list"))
        name = "opening" if name == "tools" and request.modern else name
        return _given(steps.get(name, defaults.get(name, error(-32601, 200))), request)

    return answer


def _given(answer, request):
    return answer(request) if callable(answer) else answer
