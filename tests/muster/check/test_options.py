import pytest

from tests.muster.check.running import report_of, run, text_of
from tests.workers.probe.servers import TOOLS, answers, handshake, tool, welcome
from tests.workers.probe.wire import reply, serving


def listing(*tools):
    return handshake(tools=answers(tools=tools))


def paged(kind, *items):
    def answer(request):
        number = int(request.params.get("cursor", 0))
        cursor = str(number + 1) if number + 1 < len(items) else None
        return answers(**{kind: [items[number]]}, nextCursor=cursor)(request)

    return answer


def test_the_inventory_spans_pages():
    prompts, resources = [{"name": "p1"}, {"name": "p2"}], [{"uri": "a:1", "name": "one"}, {"uri": "a:2"}]
    server = handshake(
        initialize=welcome(
            capabilities={"tools": {}, "prompts": {}, "resources": {}}, instructions="Be kind."
        ),
        tools=paged("tools", *TOOLS),
        prompts=paged("prompts", *prompts),
        resources=paged("resources", *resources),
    )
    assert report_of(server)["inventory"] == {
        "supported_versions": [],
        "instructions": "Be kind.",
        "tool_list_bytes": 208,
        "tools": [tool("a"), tool("b"), tool("c")],
        "prompts": prompts,
        "resources": resources,
    }
    text = text_of(server)
    assert all(part in text for part in ("fake 1.2", "Tools: 3, 208 bytes", "Prompts: 2", "  a:1  one"))


def test_long_lists_are_cut_unless_verbose():
    server = listing(*(tool(f"t{number:02}", description="") for number in range(30)))
    short, whole = text_of(server), text_of(server, "--verbose")
    assert ("t29" in short, "10 more" in short, "25 more" in short) == (False, True, True)
    assert ("\n    t29\n" in whole, "more, with" in whole, "    < HTTP 202" in whole) == (True, False, True)


def test_a_finding_names_its_tools():
    found = report_of(
        listing(tool("a"), tool("a", title="A"), tool("b c"), tool("d", inputSchema={"type": 1}))
    )
    places = {entry["code"]: [place["where"] for place in entry["places"]] for entry in found["review"]}
    assert places == {
        "duplicate_tool_name": ["a"],
        "invalid_tool_name": ["b c"],
        "invalid_input_schema": ["d"],
        "invalid_json_schema": ["d"],
        "claude_refuses_tool": ["d", "d", "b c"],
        "chatgpt_refuses_tool": ["d"],
        "vscode_refuses_tool": ["d"],
        "cursor_refuses_tool": ["b c"],
        "some_clients_fail": ["python-2", "typescript-1", "typescript-2"],
    }


@pytest.mark.parametrize(
    ("faulty", "options", "code"),
    [
        (tool("a", description=""), [], 0),
        (tool("a", description=""), ["--strict"], 1),
        (tool("a" * 59), ["--strict"], 0),
    ],
)
def test_strict_fails_on_a_warning_and_not_on_a_note(faulty, options, code):
    found = report_of(listing(faulty), *options)
    assert (found["outcome"], len(found["findings"]), found["exit_code"]) == ("up", 1, code)


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (listing(*TOOLS[::-1]), 0),
        (listing(*TOOLS[:2]), 1),
        (listing(*TOOLS[:2], tool("c", description="A tool!")), 1),
        (lambda _: reply(status=401), 1),
        (lambda _: reply(status=429), 3),
    ],
)
def test_expect_tools_passes_only_on_the_approved_list(answer, code):
    approved = report_of(listing(*TOOLS))["tool_hash"]
    found = report_of(answer, "--expect-tools", f"{approved.upper()}\n")
    assert (found["exit_code"], bool(found["objections"])) == (code, code == 1)


@pytest.mark.parametrize("given", ["", "abc123"])
def test_expect_tools_refuses_what_is_no_hash(given):
    with serving(handshake()) as server:
        done = run(server.url, "--expect-tools", given)
    assert (done.exit_code, server.connections, "32 hex digits" in done.stderr) == (2, 0, True)
