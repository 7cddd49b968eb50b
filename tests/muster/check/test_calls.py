import json

import pytest

from tests.muster.check.running import report, run
from tests.workers.probe.servers import answers, error, handshake, tool, welcome
from tests.workers.probe.wire import CLOSE, reply, serving

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
READER = tool("read", inputSchema=NUMBER, outputSchema=NUMBER, annotations={"readOnlyHint": True})
TOOLS = answers(tools=[READER, tool("write", inputSchema=NUMBER)])


def text(words):
    return [{"type": "text", "text": words}]


def calls_to(server):
    return [request.params["name"] for request in server.requests if request.method == "tools/call"]


@pytest.mark.parametrize(
    ("answer", "exit_code", "words"),
    [
        (answers(content=[], structuredContent={"n": 1}), 0, "fits"),
        (answers(content=[], structuredContent={"n": "1"}), 1, "structuredContent/n breaks"),
        (answers(content=text("1")), 1, "no structuredContent"),
        (answers(content=[{"type": "text"}]), 1, "content blocks"),
        (answers(content=text("No."), isError=True), 1, "reports an error"),
        (error(-32602, 200), 1, "-32602"),
        (CLOSE, 1, "closed"),
        (reply(status=429), 3, "429"),
    ],
)
def test_a_call_is_made_once_and_judged(answer, exit_code, words):
    with serving(handshake(tools=TOOLS, **{"tools/call": answer})) as server:
        found = report(server.url, "--call", "read", "--arguments", '{"n": 1}')
    assert (found["exit_code"], calls_to(server)) == (exit_code, ["read"])
    assert words in found["call"]["seen"]


def test_a_reference_in_an_output_schema_is_never_fetched():
    with serving(handshake()) as elsewhere:
        tools = answers(tools=[tool("read", outputSchema={"type": "object", "$ref": elsewhere.url})])
        answer = answers(content=[], structuredContent={})
        with serving(handshake(tools=tools, **{"tools/call": answer})) as server:
            found = report(server.url, "--call", "read")
    assert "needs a $ref to be fetched" in found["call"]["seen"]
    assert not elsewhere.requests


def test_a_result_is_masked_and_escaped():
    with serving(
        handshake(tools=TOOLS, **{"tools/call": answers(content=text("hunter2hunter2\x1b"))})
    ) as server:
        shown = run(server.url, "--call", "write", "-H", "X-Key: hunter2hunter2").stdout
    assert "masked\\x1b" in shown and "hunter2" not in shown


def test_a_tool_that_is_not_listed_is_not_called():
    with serving(handshake(tools=TOOLS)) as server:
        done = run(server.url, "--call", "raed")
    assert (done.exit_code, calls_to(server), "try read" in done.stdout) == (1, [], True)


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        (error(-32602, 200), "pass"),
        (answers(content=text("n must be a number"), isError=True), "pass"),
        (answers(content=text("Traceback (most recent call last):"), isError=True), "fail"),
        (answers(content=[]), "fail"),
        (error(-32603, 200), "fail"),
        (reply(status=500), "fail"),
    ],
)
def test_only_a_read_only_tool_gets_invalid_arguments(answer, result):
    with serving(handshake(tools=TOOLS, **{"tools/call": answer})) as server:
        found = report(server.url, "--exercise")
    assert [trial["result"] for trial in found["exercise"]] == [result, "skipped"]
    assert (found["exit_code"], calls_to(server)) == (int(result == "fail"), ["read"])


@pytest.mark.parametrize(
    ("answer", "results"),
    [(answers(contents=[{"uri": "a:1"}]), ["fail", "fail"]), (reply(status=429), ["unmeasured"] * 2)],
)
def test_resources_are_read_until_a_429(answer, results):
    steps = {
        "initialize": welcome(capabilities={"resources": {}}),
        "resources": answers(resources=[{"uri": f"a:{n}", "name": "a"} for n in (1, 2)]),
        "resources/read": answer,
    }
    with serving(handshake(**steps)) as server:
        found = report(server.url, "--exercise")
    assert [trial["result"] for trial in found["exercise"]] == results
    assert server.methods.count("resources/read") == (2 if "fail" in results else 1)


@pytest.mark.parametrize(
    "options",
    [
        ["--arguments", "{}"],
        ["--call", "a", "--arguments", json.dumps([1])],
        ["--scope", "a"],
        ["--", "true"],
    ],
)
def test_wrong_usage_sends_nothing(options):
    with serving(handshake()) as server:
        assert (run(server.url, *options).exit_code, server.connections) == (2, 0)
