"""What deployed servers are reported to do. Logins, bot walls and throttling are judged by who answered."""

import gzip

from tests.workers.probe.clients.altered import altered, both_eras
from tests.workers.probe.servers import (
    LANDING_PAGE,
    TOOLS,
    answers,
    discovers,
    error,
    greeting,
    handshake,
    in_turn,
    listed,
    modern,
    result,
    tool,
    welcome,
)
from tests.workers.probe.wire import CLOSE, EVENTS, HOLD, HTML, JSON, encoded, head, reply


def unexpected(answer):
    return lambda: handshake(opening=answer, discover=answer)


def paged(pages):
    def tools(request):
        if (cursor := request.params.get("cursor")) not in pages:
            refusal = {"code": -32602, "message": "Invalid cursor"}
            return reply({"jsonrpc": "2.0", "id": request.body["id"], "error": refusal})
        names, following = pages[cursor]
        more = {} if following is None else {"nextCursor": following}
        return reply(result(request, tools=[tool(name) for name in names], **more))

    return lambda: handshake(tools=tools)


def sticky():
    server = handshake(initialize=lambda r: reply(greeting(r), headers=JSON | {"Set-Cookie": "node=a"}))
    return lambda r: server(r) if r.method == "initialize" or r.headers["Cookie"] else error(-32000, 404)


def plain_length(*ending):
    def tools(request):
        data = encoded(listed(request))
        if "gzip" not in request.headers["Accept-Encoding"]:
            return reply(data)
        sent = JSON | {"Content-Encoding": "gzip", "Content-Length": len(data)}
        return [head(200, sent), gzip.compress(data), *ending]

    return lambda: handshake(tools=tools)


def resumed():
    asked = []

    def tools(request):
        asked.append(request)
        return reply(b"id: e1\nretry: 1\ndata:\n\n", headers=EVENTS)

    def resume(request):
        if not request.headers["Last-Event-ID"]:
            return reply(status=405)
        return reply(b"data: %s\n\n" % encoded(listed(asked[-1])), headers=EVENTS)

    return handshake(tools=tools, GET=resume)


def only_older():
    refusal = error(-32602, 200, supported=["2025-03-26"])
    return handshake(
        initialize=lambda r: (
            welcome("2025-03-26")(r) if r.params["protocolVersion"] == "2025-03-26" else refusal
        )
    )


def later_revision():
    server = modern(discover=discovers("2027-03-01"))
    refusal = error(-32022, supported=["2027-03-01"])
    return lambda r: server(r) if r.headers["MCP-Protocol-Version"] == "2027-03-01" else refusal


def already_initialized():
    return handshake(initialize=error(-32600, message="Server already initialized"))


def first_session_lost():
    return handshake(tools=in_turn(error(-32001, 404, "Session not found"), answers(tools=TOOLS)))


DEPLOYED = {
    **{f"a correct server, {era}": altered(era) for era in ("modern", "handshake", "sse")},
    "a correct server of both eras": both_eras(altered("modern"), altered("handshake")),
    "500 to the unexpected": unexpected(reply(b"oops", 500, HTML)),
    "404 without a session": unexpected(reply(b"no session", 404, HTML)),
    "silence to the unexpected": unexpected(HOLD),
    "hangs up on the unexpected": unexpected(CLOSE),
    "-32022 with only 2025 revisions": unexpected(error(-32022, supported=["2025-11-25", "2025-06-18"])),
    "discover with only 2025 revisions": lambda: handshake(discover=discovers("2025-11-25")),
    "modern without resultType": lambda: modern(opening=answers(tools=TOOLS)),
    "both eras, without resultType": lambda: handshake(
        opening=answers(tools=TOOLS), discover=discovers("2026-07-28")
    ),
    "only a later revision": later_revision,
    "no initialize": lambda: handshake(opening=answers(tools=TOOLS), initialize=error(-32601, 200)),
    "echoes the version": lambda: handshake(
        initialize=lambda r: reply(greeting(r, r.params["protocolVersion"]))
    ),
    "refuses the version offered": only_older,
    "a stream of no bytes": lambda: handshake(tools=reply(headers=EVENTS)),
    "a stream to resume": resumed,
    "three pages": paged({None: ("a", "2"), "2": ("", "3"), "3": ("bc", None)}),
    "the same page and cursor": paged({None: ("abc", "x"), "x": ("abc", "x")}),
    "an empty cursor that is refused": paged({None: ("abc", "")}),
    "an empty cursor that is real": paged({None: ("ab", ""), "": ("c", None)}),
    "a second page that is refused": paged({None: ("ab", "gone")}),
    "needs its cookie": sticky,
    "loses every session": lambda: handshake(tools=error(-32001, 404, "Session not found")),
    "loses the first session": first_session_lost,
    "404 to the notification of a session": lambda: handshake(initialized=reply(b"Not Found", 404, HTML)),
    "already initialized": already_initialized,
    "421": lambda: lambda _: reply(b"Invalid Host header", 421, HTML),
    "a landing page": lambda: lambda _: LANDING_PAGE,
    "gzip with the plain length": plain_length(),
    "gzip with the plain length, then closed": plain_length(CLOSE),
}
