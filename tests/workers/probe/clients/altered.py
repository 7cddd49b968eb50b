"""A correct server of any era, in which the reply to one method is altered."""

import queue

from tests.workers.probe.servers import INFO, TYPED, error, result, tool
from tests.workers.probe.wire import CLOSE, EVENTS, HTML, event, head, reply

MISSING = object()
IDENTITY = "io.modelcontextprotocol/serverInfo"


def results(era):
    tools = {"tools": [tool("a"), tool("b")]}
    greeting = {"capabilities": {"tools": {}}}
    if era == "modern":
        typed = TYPED | {"_meta": {IDENTITY: INFO}}
        discover = {"supportedVersions": ["2026-07-28"]} | greeting
        return {"server/discover": discover | typed, "tools/list": tools | typed}
    version = "2024-11-05" if era == "sse" else "2025-11-25"
    return {"initialize": {"protocolVersion": version, "serverInfo": INFO} | greeting, "tools/list": tools}


def changed(value, path, new):
    """A copy with `new` at the path, whose parents are made where they lack."""
    if not path:
        return new
    key, *rest = path
    if key.isdecimal():
        items = list(value or [{"src": "data:,"}])
        items[int(key)] = changed(items[int(key)], rest, new)
        return [item for item in items if item is not MISSING]
    made = {"type": "object"} if key == "outputSchema" else None
    fields = (value or {}) | {key: changed((value or {}).get(key, made), rest, new)}
    return {name: field for name, field in fields.items() if field is not MISSING}


def sets(path, new, send=None):
    """A way to send a message, with one field set. The path's parts are joined by spaces."""
    return lambda message, plain: (send or plain)(changed(message, path.split(), new))


def altered(era, method=None, send=None):
    """Makes a server. `send` maps the method's correct message, and the plain way to send one, to bytes."""

    def deliver(name, message, plain):
        return send(message, plain) if name == method else plain(message)

    return lambda: _http_sse(deliver) if era == "sse" else _streamable(era, deliver)


def _message(era, request):
    if fields := results(era).get(request.method):
        return result(request, **fields)
    refusal = {"jsonrpc": "2.0", "error": {"code": -32601, "message": "No."}}
    return refusal | {"id": request.body["id"]} if "id" in request.body else None


def _streamable(era, deliver):
    def answer(request):
        if request.verb != "POST":
            return reply(status=405)
        if request.modern != (era == "modern"):
            return error(-32000) if request.modern else error(-32022, supported=["2026-07-28"])
        return deliver(request.method, _message(era, request), lambda m: reply(m) if m else reply(status=202))

    return answer


def _http_sse(deliver):
    outbox = queue.Queue()

    def stream():
        yield deliver("GET", head(200, EVENTS) + b"event: endpoint\ndata: messages\n\n", bytes)
        try:
            while True:
                yield outbox.get(timeout=60)
        except queue.Empty:
            yield CLOSE

    def answer(request):
        if request.verb == "GET":
            return stream()
        if not request.path.endswith("/messages"):
            return reply(b"Method Not Allowed", 405, HTML)
        if message := _message("sse", request):
            outbox.put(deliver(request.method, message, event))
        return deliver("POST", reply(b"Accepted", 202, HTML), bytes)

    return answer


def both_eras(modern, handshake):
    def make():
        new, old = modern(), handshake()
        return lambda request: (new if request.modern else old)(request)

    return make
