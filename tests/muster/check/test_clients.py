import gzip

from tests.muster.check.running import report_of, text_of
from tests.workers.probe.servers import TOOLS, TYPED, answers, handshake, listed, modern, tool
from tests.workers.probe.wire import JSON, encoded, head, reply

NULL_CURSOR = handshake(tools=answers(tools=TOOLS, nextCursor=None))


def connecting(found):
    return [client["connects"] for client in found["clients"]]


def test_the_owner_learns_which_clients_fail_and_why():
    found = report_of(NULL_CURSOR, "--strict")
    why = "tools/list: nextCursor is null"
    assert found["clients"] == [
        {"name": "python-1", "connects": True, "why": None},
        {"name": "python-2", "connects": True, "why": None},
        {"name": "typescript-1", "connects": False, "why": why},
        {"name": "typescript-2", "connects": False, "why": why},
    ]
    assert (found["outcome"], found["exit_code"]) == ("up", 1)
    assert f"  python-2      connects\n  typescript-1  fails     {why}\n" in text_of(NULL_CURSOR)


def test_a_server_of_the_modern_era_alone_is_told_so_but_has_no_fault():
    found = report_of(modern(), "--strict")
    assert (connecting(found), found["findings"], found["exit_code"]) == ([False, True, False, True], [], 0)


def test_behind_a_login_nothing_is_learned_of_the_clients():
    assert connecting(report_of(lambda _: reply(status=401))) == [None] * 4
    assert "Official clients" not in text_of(lambda _: reply(status=401))


def test_a_tools_name_is_masked_and_escaped():
    server = handshake(tools=answers(tools=[tool("hunter2secret\x1b", title=None)]))
    text = text_of(server, "--header", "X-Key: hunter2secret")
    assert "tool masked\\x1b: title is null" in text
    assert "hunter2" not in text


def test_the_tool_that_modern_clients_drop_is_named():
    schema = {"type": "object", "properties": {"p": {"type": "number", "x-mcp-header": "P"}}}
    found = report_of(modern(opening=answers(tools=[tool("a"), tool("b", inputSchema=schema)], **TYPED)))
    [finding] = [entry for entry in found["review"] if entry["code"] == "invalid_header_annotation"]
    assert [place["where"] for place in finding["places"]] == ["b"]


def test_a_length_from_before_the_compression_is_named_and_repeated():
    def tools(request):
        data = encoded(listed(request))
        sent = JSON | {"Content-Encoding": "gzip", "Content-Length": len(data)}
        return head(200, sent) + gzip.compress(data)

    found = report_of(handshake(tools=tools))
    assert (found["outcome"], found["reason"], connecting(found)) == ("degraded", "invalid_http", [False] * 4)
    assert "before compression" in found["detail"]
    assert found["repeat"]["command"].count("--compressed") == 1
