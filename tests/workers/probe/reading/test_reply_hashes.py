"""Knowing a reply changes nothing that a check records."""

import msgspec
import pytest

from dispatcher.planning.hints import Hint
from tests.workers.probe.probing import probe_server
from tests.workers.probe.servers import TOOLS, TYPED, answers, handshake, http_sse, modern, result, tool
from workers.probe.reading import messages

VARYING = dict.fromkeys(["url", "checked_at", "dns_ms", "connect_ms", "first_byte_ms", "total_ms"])


def in_pages(request):
    last = "cursor" in request.params
    return answers(tools=TOOLS[1:])(request) if last else answers(tools=TOOLS[:1], nextCursor="2")(request)


SERVERS = {
    "modern": (modern, True),
    "handshake": (handshake, True),
    "sse": (http_sse, True),
    "no tools": (lambda: handshake(tools=answers(tools=[])), True),
    "no cache hints": (lambda: modern(opening=answers(tools=TOOLS, resultType="complete")), True),
    "a bad name": (lambda: handshake(tools=answers(tools=[tool("a b")])), False),
    "a name twice": (lambda: handshake(tools=answers(tools=[tool("a"), tool("a")])), False),
    "no name": (lambda: handshake(tools=answers(tools=[tool("a"), {}])), False),
    "no schema": (lambda: handshake(tools=answers(tools=[{"name": "a"}])), False),
    "pages": (lambda: handshake(tools=in_pages), False),
    "an empty cursor": (lambda: http_sse(tools=lambda r: result(r, tools=TOOLS, nextCursor="")), False),
}


def visit(server, hint, **job):
    known = {name: getattr(hint, name) for name in ("era", "tool_hash", "tool_seal", "tool_findings")}
    found = probe_server(server, **known | job)[0]
    hint.learn(found.seen, 0, False)
    return found


@pytest.mark.parametrize(("server", "sealed"), SERVERS.values(), ids=SERVERS)
def test_the_record_is_the_same_and_only_a_faultless_whole_list_is_skipped(monkeypatch, server, sealed):
    hint, read, read_page = Hint(), [], messages._read_page
    visit(server(), hint)
    judged = visit(server(), hint)
    monkeypatch.setattr(messages, "_read_page", lambda *given: read.append(1) or read_page(*given))
    known = visit(server(), hint)
    assert msgspec.structs.asdict(known.check) | VARYING == msgspec.structs.asdict(judged.check) | VARYING
    assert known.seen == judged.seen and known.check.tool_hash
    assert (bool(hint.tool_seal), not read) == (sealed, sealed)


def test_another_list_is_seen_at_once_and_so_is_the_way_back():
    hint, other = Hint(), modern(opening=answers(tools=[tool("z")], **TYPED))
    first = visit(modern(), hint)
    visit(modern(), hint)
    changed, back = visit(other, hint), visit(modern(), hint)
    assert (changed.check.tool_count, back.check.tool_count) == (1, 3)
    assert changed.tool_list.tool_hash != back.tool_list.tool_hash == first.check.tool_hash


def test_a_list_that_the_store_has_lost_is_sent_again():
    hint = Hint()
    first = visit(modern(), hint)
    visit(modern(), hint)
    assert visit(modern(), hint, tool_hash=None).tool_list.tools == first.tool_list.tools
