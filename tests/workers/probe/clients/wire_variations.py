"""Valid messages, in odd HTTP, odd events and odd JSON."""

import gzip
import json
import zlib

import brotli

from tests.workers.probe.clients.altered import altered, both_eras
from tests.workers.probe.wire import CLOSE, EVENTS, HOLD, HTML, JSON, encoded, event, head, reply
from workers.probe.reading.body import zstd

NOTICE = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "a"}}
BOM = b"\xef\xbb\xbf"
CHUNKED = JSON | {"Transfer-Encoding": "chunked"}


def chunks(message, size=b"%x\r\n", end=b"\r\n", trailer=b""):
    data = encoded(message)
    return size % len(data) + data + end + size % 0 + trailer + end


def with_line(line):
    return lambda m: reply(m).replace(b"\r\n", b"\r\n%s\r\n" % line, 1)


def with_status(line):
    return lambda m: [reply(m).replace(b"HTTP/1.1 200 Status", line), CLOSE]


def labelled(label, body=encoded):
    return lambda m: reply(body(m), headers={"Content-Type": label})


def packed(coding, pack, headers=JSON, body=encoded):
    return lambda m: reply(pack(body(m)), headers=headers | {"Content-Encoding": coding})


def with_value(text):
    return lambda m: encoded(m).replace(b'"result": {', b'"result": {"x": %s, ' % text)


def line(message):
    return b"data: %s" % encoded(message)


HTTP = {
    "chunked": lambda m: head(200, CHUNKED) + chunks(m),
    "chunked, with a length": lambda m: head(200, CHUNKED | {"Content-Length": len(encoded(m))}) + chunks(m),
    "chunked, with an extension": lambda m: head(200, CHUNKED) + chunks(m, b"%x;a=b\r\n"),
    "chunked, with a trailer": lambda m: head(200, CHUNKED) + chunks(m, trailer=b"X-Sum: 1\r\n"),
    "chunked, with a space after the size": lambda m: head(200, CHUNKED) + chunks(m, b"%x \r\n"),
    "chunked, with LF alone": lambda m: head(200, CHUNKED) + chunks(m, b"%x\n", b"\n"),
    "chunked, without the last chunk": lambda m: [head(200, CHUNKED) + chunks(m)[:-5], CLOSE],
    "chunked twice": lambda m: head(200, JSON | {"Transfer-Encoding": "chunked, chunked"}) + chunks(m),
    "transfer coding identity": with_line(b"Transfer-Encoding: identity"),
    "no length": lambda m: [head(200, JSON), encoded(m), CLOSE],
    "a length that is too long": lambda m: [reply(encoded(m) + b"  ")[:-2], CLOSE],
    "the length twice": lambda m: with_line(b"Content-Length: %d" % len(encoded(m)))(m),
    "two lengths": with_line(b"Content-Length: 1"),
    "header lines that end in LF": lambda m: reply(m).replace(b"\r\n", b"\n"),
    "a folded header": with_line(b"X-Policy: a;\r\n  b"),
    "a control character in a header": with_line(b"X-Trace: a\x01b"),
    "NUL in a header": with_line(b"X-Trace: a\x00b"),
    "UTF-8 in a header": with_line("X-Name: é".encode()),
    "an empty header": with_line(b"X-Empty:"),
    "a space before a header's colon": with_line(b"X-Name : a"),
    "a space in a header's name": with_line(b"X Name: a"),
    "a header line without a colon": with_line(b"nonsense"),
    "12 KB of headers": with_line(b"X-Long: " + b"a" * 12_000),
    "20 KB of headers": with_line(b"X-Long: " + b"a" * 20_000),
    "HTTP/1.0": with_status(b"HTTP/1.0 200 OK"),
    "no reason phrase": with_status(b"HTTP/1.1 200"),
    "100 first": lambda m: head(100) + reply(m),
    "103 first": lambda m: head(103, {"Link": "</a>"}) + reply(m),
    **{f"status {n}": lambda m, n=n: reply(m, n) for n in (201, 202, 206, 400, 500)},
    **{
        f"JSON as {label}": labelled(label)
        for label in (
            "Application/JSON; charset=utf-8",
            "application/json ; charset=latin-1",
            "application/json-rpc",
            "application/json, application/json",
            "application/json; charset=utf-8, application/json",
            "application/vnd.api+json",
            "text/plain; was=application/json",
            "text/event-stream",
        )
    },
    "JSON without a label": lambda m: reply(m, headers={}),
    **{
        f"events as {label}": labelled(label, event)
        for label in (
            "Text/Event-Stream; charset=utf-8",
            "text/event-stream, text/event-stream",
            "text/plain",
        )
    },
    "events as application/json": labelled("application/json", event),
    "gzip": packed("gzip", gzip.compress),
    "gzip, of events": packed("gzip", gzip.compress, EVENTS, event),
    "gzip in capitals": packed("GZIP", gzip.compress),
    "gzip in two members": packed("gzip", lambda data: gzip.compress(data[:20]) + gzip.compress(data[20:])),
    "gzip without its trailer": packed("gzip", lambda data: gzip.compress(data)[:-8]),
    "gzip twice": packed("gzip, gzip", lambda data: gzip.compress(gzip.compress(data))),
    "gzip that is plain": packed("gzip", bytes),
    "gzip without a label": lambda m: reply(gzip.compress(encoded(m))),
    "x-gzip": packed("x-gzip", gzip.compress),
    "deflate": packed("deflate", zlib.compress),
    "raw deflate": packed("deflate", lambda data: zlib.compress(data, wbits=-15)),
    "br": packed("br", brotli.compress),
    "zstd": packed("zstd", zstd.compress),
    "coding identity": packed("identity", bytes),
    "coding utf-8": packed("utf-8", bytes),
    "gzip and identity": packed("gzip, identity", gzip.compress),
}
TEXTS = {
    "in an array": lambda m: encoded([m]),
    "in an array, after a notification": lambda m: encoded([NOTICE, m]),
    "its id as a string": lambda m: encoded(m | {"id": str(m["id"])}),
    "its id as a fraction": lambda m: encoded(
        m | {"id": m["id"] if isinstance(m["id"], str) else float(m["id"])}
    ),
    "a BOM": lambda m: BOM + encoded(m),
    "padding": lambda m: b"  \t" + encoded(m) + b" ",
    "text after it": lambda m: encoded(m) + b"x",
    "a key twice": with_value(b'1, "x": 2'),
    "NaN": with_value(b"NaN"),
    "a huge number": with_value(b"1e999"),
    "a long integer": with_value(b"9" * 30),
    "a lone surrogate": with_value(b'"\\ud83d"'),
    "Latin-1": with_value(b'"caf\xe9"'),
    "a raw tab": with_value(b'"a\tb"'),
    "a line separator": with_value('"a\u2028b\x85"'.encode()),
    "a final comma": with_value(b"[1,]"),
    "nested 100 deep": with_value(b"[" * 100 + b"]" * 100),
    "over a megabyte": with_value(b'"%s"' % (b"a" * 1_100_000)),
}
STREAMS = {
    "no event name": lambda m: line(m) + b"\n\n",
    "no space after the colon": lambda m: b"event:message\ndata:%s\n\n" % encoded(m),
    "another event name": lambda m: b"event: response\n" + line(m) + b"\n\n",
    "a space after the event name": lambda m: b"event: message \n" + line(m) + b"\n\n",
    "an empty event name": lambda m: b"event:\n" + line(m) + b"\n\n",
    "lines that end in CR": lambda m: line(m) + b"\r\r: more\r",
    "data over many lines": lambda m: (
        b"data: %s\n\n" % json.dumps(m, indent=1).encode().replace(b"\n", b"\ndata: ")
    ),
    "a comment first": lambda m: b": hello\n\n" + event(m),
    "an unknown field": lambda m: b"other: 1\nretry: soon\n" + event(m),
    "empty data first": lambda m: b"id: 1\ndata:\n\n" + event(m),
    "plain text first": lambda m: b"data: ping\n\n" + event(m),
    "broken JSON first": lambda m: b"data: {\n\n" + event(m),
    "other JSON first": lambda m: event({"status": "working"}) + event(m),
    "a named event first": lambda m: b"event: ping\ndata: 1\n\n" + event(m),
    "a notification first": lambda m: event(NOTICE) + event(m),
    "another result first": lambda m: event({"jsonrpc": "2.0", "id": 77, "result": {}}) + event(m),
    "plain text last": lambda m: event(m) + b"data: [DONE]\n\n",
    **{f"data with {name}": lambda m, text=text: event(text(m)) for name, text in TEXTS.items()},
}
WHOLE_STREAMS = {
    "left open": lambda m: [head(200, EVENTS), event(m), HOLD],
    "without the blank line": lambda m: reply(line(m) + b"\n", headers=EVENTS),
    "without any newline": lambda m: reply(line(m), headers=EVENTS),
    "a BOM before data": lambda m: reply(BOM + line(m) + b"\n\n", headers=EVENTS),
    "a BOM before the event name": lambda m: reply(BOM + event(m), headers=EVENTS),
    "a space before data": lambda m: reply(b" " + line(m) + b"\n\n", headers=EVENTS),
}
REPLIES = (
    HTTP
    | {f"JSON with {name}": lambda m, text=text: reply(text(m)) for name, text in TEXTS.items()}
    | {f"events, {name}": lambda m, s=stream: reply(s(m), headers=EVENTS) for name, stream in STREAMS.items()}
    | {f"events, {name}": stream for name, stream in WHOLE_STREAMS.items()}
)
ACCEPTANCES = {
    "200 and null": reply(b"null"),
    "200 and nothing": reply(headers={}),
    "200 and a page": reply(b"<p>OK", headers=HTML),
    "200 and an error": reply({"jsonrpc": "2.0", "id": None, "error": {"code": -32601, "message": "No."}}),
    "202 and text": reply(b"Accepted", 202, HTML),
    "202 with LF alone": reply(status=202).replace(b"\r\n", b"\n"),
    "204": head(204),
    **{str(status): reply(b"No.", status, HTML) for status in (400, 404, 405, 500)},
}
OPENINGS = {
    "a comment first": lambda opening: opening.replace(b"event:", b": hello\n\nevent:"),
    "a charset": lambda opening: opening.replace(b"stream", b"stream; charset=utf-8"),
    "labelled as text": lambda opening: opening.replace(b"event-stream", b"plain"),
    "header lines that end in LF": lambda opening: opening.replace(b"\r\n", b"\n"),
    "status 201": lambda opening: opening.replace(b"200", b"201"),
    "no event name": lambda opening: opening.replace(b"event: endpoint\n", b""),
}


def redirected(era, status, hops=1):
    def make():
        server = altered(era)()

        def answer(request):
            name = request.path.rpartition("/")[2]
            if name.startswith("mcp") and name.count("-") < hops:
                return reply(status=status, headers={"Location": name + "-"})
            return server(request)

        return answer

    return make


def moved():
    """Redirects to the same server under another origin, which `serving_cases` provides."""
    server = altered("handshake")()

    def answer(request):
        if request.headers["Host"] == request.other_host:
            return server(request)
        return reply(status=307, headers={"Location": f"http://{request.other_host}{request.path}"})

    return answer


def _cases(era, method, ways):
    return {
        f"{era} {method}: {name}": altered(era, method, lambda m, _, w=way: w(m))
        for name, way in ways.items()
    }


_ACCEPTING = {name: lambda _, sent=sent: sent for name, sent in ACCEPTANCES.items()}
_SAMPLE = {name: way for number, (name, way) in enumerate(REPLIES.items()) if number % 4 == 1}
_IN_DISCOVER = {name: REPLIES[name] for name in ("chunked twice", "JSON with a BOM", "two lengths")}
WIRE = (
    _cases("handshake", "tools/list", REPLIES)
    | _cases("handshake", "initialize", _SAMPLE)
    | _cases("handshake", "notifications/initialized", _ACCEPTING)
    | _cases("modern", "tools/list", _SAMPLE)
    | _cases("modern", "server/discover", _SAMPLE)
    | _cases("sse", "tools/list", STREAMS)
    | _cases("sse", "GET", OPENINGS)
    | _cases("sse", "POST", _ACCEPTING)
    | {
        f"{era}: redirected with {status}": redirected(era, status)
        for era in ("handshake", "modern", "sse")
        for status in (301, 302, 303, 307, 308)
    }
    | {
        f"both eras, {name}": both_eras(server, altered("handshake"))
        for name, server in _cases("modern", "server/discover", _IN_DISCOVER).items()
    }
    | {"handshake: redirected to another port": moved}
    | {f"handshake: {hops} redirects": redirected("handshake", 307, hops) for hops in (5, 6, 20, 21)}
)
