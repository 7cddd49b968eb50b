import pytest

from tests.muster.check.running import report_of, text_of
from tests.workers.probe.servers import answers, handshake, tool
from tests.workers.probe.wire import reply


def offering(*tools):
    return handshake(tools=answers(tools=list(tools)))


def taking(name, parameter):
    schema = {"type": "object", "properties": {"p": parameter | {"description": "A value."}}}
    return tool(name, inputSchema=schema)


@pytest.mark.parametrize(
    ("faulty", "findings", "exit_code"),
    [
        (tool("pick", inputSchema={"type": "object", "oneOf": [{}]}), ["claude_refuses_tool"], 1),
        (taking("tags", {"type": "array"}), ["gemini_refuses_tool", "vscode_refuses_tool"], 1),
        (taking("rate", {"type": "number", "enum": [6, 7]}), ["gemini_refuses_tool"], 0),
        (tool("a" * 59), ["cursor_refuses_tool"], 0),
    ],
)
def test_the_app_and_the_tool_are_named(faulty, findings, exit_code):
    found = report_of(offering(tool("sound"), faulty), "--strict")
    assert (found["outcome"], found["findings"], found["exit_code"]) == ("up", findings, exit_code)
    for app in found["apps"]:
        named = [place["where"] for problem in app["problems"] for place in problem["places"]]
        expected = ("refuses", [faulty["name"]]) if app["finding"] in findings else ("no_known_problem", [])
        assert (app["result"], named) == expected
    assert {place["where"] for each in found["review"] for place in each["places"]} == {faulty["name"]}


def test_the_text_gives_each_result_with_its_fix_and_the_tokens():
    server = offering(taking("tags", {"type": "array"}))
    text = text_of(server)
    assert "  Claude        no known problem\n" in text
    assert (
        "  VS Code       known problem (warning vscode_refuses_tool)\n"
        "    An array has no `items`.\n"
        "      tags: inputSchema/properties/p\n"
        "      Fix: Say what the array holds"
    ) in text
    assert f"about {report_of(server)['tool_tokens']} tokens" in text


def test_behind_a_login_it_is_not_known():
    found = report_of(lambda _: reply(status=401))
    assert ([app["result"] for app in found["apps"]], found["tool_tokens"]) == (["unknown"] * 5, None)
    assert "Apps: not known" in text_of(lambda _: reply(status=401))


def test_a_refused_tools_name_is_masked_and_escaped():
    text = text_of(
        offering(taking("hunter2secret\x1b", {"type": "array"})), "--header", "X-Key: hunter2secret"
    )
    assert "masked\\x1b: inputSchema/properties/p" in text and "hunter2" not in text


def test_escaped_chinese_counts_as_its_characters():
    assert 900 < report_of(offering(tool("a", description="搜索笔记" * 250)))["tool_tokens"] < 1100
