import json

import pytest

from tests.workers.probe.probing import check_of, probe_server
from tests.workers.probe.servers import (
    TOOLS,
    TYPED,
    answers,
    discovers,
    error,
    handshake,
    http_sse,
    modern,
    result,
    tool,
    welcome,
)
from tests.workers.probe.wire import reply


def paged(pages):
    """Each cursor's tool names and next cursor."""

    def tools(request):
        if (cursor := request.params.get("cursor")) not in pages:
            return error(-32602, 200, "Invalid cursor")
        names, following = pages[cursor]
        more = {} if following is None else {"nextCursor": following}
        return reply(result(request, tools=[tool(name) for name in names], **more))

    return handshake(tools=tools)


@pytest.mark.parametrize(
    ("pages", "findings"),
    [
        ({None: ("a", "2"), "2": ("", "3"), "3": ("bc", None)}, []),
        ({None: ("abc", "x"), "x": ("abc", "x")}, ["cursor_loop"]),
        ({None: ("a", "x"), "x": ("b", "y"), "y": ("c", "x")}, ["cursor_loop"]),
        ({None: ("ab", ""), "": ("c", None)}, []),
        ({None: ("abc", ""), "": ("abc", "")}, ["empty_cursor"]),
        ({None: ("a", "2"), "2": ("bc", ""), "": ("a", "2")}, ["empty_cursor"]),
        ({None: ("abc", "")}, ["empty_cursor", "some_clients_fail"]),
        ({None: ("aab", "2"), "2": ("bc", None)}, ["duplicate_tool_name"]),
    ],
)
def test_however_it_is_paged_a_list_has_each_tool_once(pages, findings):
    seen, _ = probe_server(paged(pages))
    assert (seen.check.outcome, seen.check.tool_count, seen.check.findings) == ("up", 3, findings)
    assert json.loads(seen.tool_list.tools) == [tool("a"), tool("b"), tool("c")]


def test_half_a_list_is_not_counted():
    seen, _ = probe_server(paged({None: ("ab", "gone")}))
    assert (seen.check.outcome, seen.check.tool_count, seen.check.tool_hash, seen.tool_list) == (
        "degraded",
        None,
        None,
        None,
    )


def test_the_hash_ignores_order_but_not_wording():
    def hash_of(tools):
        return check_of(handshake(tools=answers(tools=tools))).tool_hash

    shuffled = [dict(reversed(definition.items())) for definition in reversed(TOOLS)]
    assert hash_of(TOOLS) == hash_of(shuffled) != hash_of([*TOOLS[:2], tool("c", description="Other.")])


def test_a_list_that_is_stored_already_is_not_returned():
    first, _ = probe_server(modern())
    second, _ = probe_server(modern(), tool_hash=first.tool_list.tool_hash)
    assert (second.tool_list, second.check.tool_hash, second.seen.tool_hash) == (
        None,
        *[first.check.tool_hash] * 2,
    )


@pytest.mark.parametrize(
    ("tools", "outcome", "count", "findings"),
    [
        ([], "up", 0, ["no_tools"]),
        ([tool("a b")], "up", 1, ["claude_refuses_tool", "cursor_refuses_tool", "invalid_tool_name"]),
        ([tool("a"), None, {"name": 7}], "degraded", 1, ["invalid_tool_name"]),
        (
            [tool("a", inputSchema={})],
            "up",
            1,
            ["claude_refuses_tool", "invalid_input_schema", "some_clients_fail"],
        ),
    ],
)
def test_faulty_tools_are_counted_and_draw_findings(tools, outcome, count, findings):
    check = check_of(handshake(tools=answers(tools=tools)))
    assert (check.outcome, check.tool_count, check.findings) == (outcome, count, findings)


@pytest.mark.parametrize("transport", ["json", "http+sse"])
def test_the_largest_real_lists_fit(transport):
    schema = {
        "type": "object",
        "properties": {f"p{n}": {"type": "string", "description": "x" * 80} for n in range(70)},
    }
    tools = [tool(f"t{n}", inputSchema=schema) for n in range(627)]
    server = (
        handshake(tools=answers(tools=tools))
        if transport == "json"
        else http_sse(tools=lambda r: result(r, tools=tools))
    )
    seen, _ = probe_server(server)
    assert (seen.check.outcome, seen.check.tool_count) == ("up", 627)
    assert len(seen.tool_list.tools) > 5_000_000


@pytest.mark.parametrize(
    ("server", "findings"),
    [
        (handshake(initialize=welcome(capabilities={})), ["undeclared_tools"]),
        (modern(discover=discovers("2026-07-28", capabilities={})), ["undeclared_tools"]),
        (handshake(initialize=welcome(capabilities={}), tools=answers(tools=[])), []),
        (handshake(initialize=welcome(capabilities={}), tools=error(-32601, 200)), []),
        (handshake(initialize=welcome(capabilities={}), tools=reply(status=500)), []),
        (handshake(tools=answers(tools=[])), ["no_tools"]),
        (modern(opening=answers(tools=[], **TYPED)), ["no_tools"]),
    ],
)
def test_the_tools_are_compared_with_what_the_server_declares(server, findings):
    check = check_of(server)
    assert (check.outcome, check.findings) == ("up", findings)
