"""Answers to `tools/list` that try to hurt the probe, each with the reason that it should end in."""

import gzip
import itertools
import os
import time

import brotli

from tests.workers.probe.servers import answers, result, tool
from tests.workers.probe.wire import EVENTS, HOLD, JSON, encoded, head, reply
from workers.probe.reading.body import zstd

MB = 2**20


def endless(headers, start, part):
    return lambda _: itertools.chain([head(200, headers) + start], itertools.repeat(part))


def trickle(_):
    yield head(200, EVENTS)
    while True:
        yield b": still here\n\n"
        time.sleep(0.2)


def bomb(coding, pack):
    return reply(pack(b"[" + b" " * 32 * MB), headers=JSON | {"Content-Encoding": coding})


def schema_of(text):
    """A tool list with this JSON text in a schema."""
    return lambda r: reply(
        encoded(result(r, tools=[tool("t", inputSchema={"type": "object", "x": "@"})])).replace(b'"@"', text)
    )


def new_pages(request):
    name = str(request.body["id"])
    return reply(result(request, tools=[tool(name)], nextCursor=name))


def fat_pages(request):
    name = str(request.body["id"])
    return reply(result(request, tools=[tool(name, description="x" * MB)], nextCursor=name))


def hoard(_):
    return itertools.chain([head(200, JSON) + b"["], itertools.repeat(b" " * MB, 9), [HOLD])


def unique_giant(request):
    return schema_of(b'"%s \xf0\x9f\x99\x82 %s"' % (os.urandom(8).hex().encode(), b"x" * 6 * MB))(request)


HOSTILE = {
    "endless JSON": (endless(JSON, b'{"a":"', b"x" * 65536), "too_large"),
    "endless line": (endless(EVENTS, b"data: ", b"x" * 65536), "too_large"),
    "endless events": (endless(EVENTS, b"", b"data: {}\n\n" * 1000), "too_large"),
    "endless comments": (endless(EVENTS, b"", b":\n" * 30000), "too_large"),
    "endless chunks": (
        endless(JSON | {"Transfer-Encoding": "chunked"}, b"", b"1\r\n[\r\n" * 9000),
        "too_large",
    ),
    "endless headers": (
        lambda _: itertools.chain([b"HTTP/1.1 200 OK\r\n"], itertools.repeat(b"A: b\r\n" * 999)),
        "too_large",
    ),
    "endless hints": (lambda _: itertools.repeat(head(103) * 999), "too_large"),
    "endless trailers": (
        endless(JSON | {"Transfer-Encoding": "chunked"}, b"0\r\n", b"A: b\r\n" * 999),
        "too_large",
    ),
    "gzip bomb": (bomb("gzip", lambda data: gzip.compress(data, 1)), "too_large"),
    "brotli bomb": (bomb("br", lambda data: brotli.compress(data, quality=2, lgwin=24)), "too_large"),
    "zstd bomb": (bomb("zstd", zstd.compress), "too_large"),
    "many values": (schema_of(b"[" + b"{}," * MB + b"0]"), "too_large"),
    "many tools": (answers(tools=[{"name": "t"}] * 10_001), "too_large"),
    "huge cursor": (answers(tools=[], nextCursor="x" * MB), "too_large"),
    "fat pages": (fat_pages, "too_large"),
    "endless pages": (new_pages, "too_many_pages"),
    "very deep": (schema_of(b"[" * 100_000 + b"]" * 100_000), "too_deep"),
    "deep": (schema_of(b"[" * 300 + b"]" * 300), "too_deep"),
    "invalid UTF-8": (schema_of(b'"\xff\xc0\xed\xa0\x80"'), ""),
    "lone surrogates": (schema_of(rb'{"\ud800": "\udc00"}'), ""),
    "escaped NULs": (schema_of(rb'"\u0000"'), ""),
    "raw NULs": (schema_of(b'"\0"'), "invalid_json"),
    "huge numbers": (schema_of(b"[1e999999, %s, -%s]" % (b"9" * 100_000, b"9" * 30)), ""),
    "huge string": (unique_giant, ""),
    "trickle": (trickle, "read_timeout"),
    "hoard": (hoard, "read_timeout"),
}
