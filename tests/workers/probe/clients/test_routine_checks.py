"""What the differential test, which makes deep checks, does not show."""

import pytest

from tests.workers.probe.probing import probe_server
from tests.workers.probe.servers import TOOLS, TYPED, answers, handshake, modern, tool, welcome
from tests.workers.probe.wire import HOLD, reply

TYPESCRIPT = ["typescript-1", "typescript-2"]
UNCACHEABLE = answers(tools=TOOLS, resultType="complete")


def seen_of(server, **options):
    seen, served = probe_server(server, interactive=True, **options)
    return seen.check, seen.observation.failing_clients, served.methods


@pytest.mark.parametrize(
    ("server", "era", "expected"),
    [
        (handshake(), "handshake", ("up", [], [])),
        (
            handshake(tools=answers(tools=TOOLS, nextCursor=None)),
            "handshake",
            ("up", TYPESCRIPT, ["some_clients_fail"]),
        ),
        (handshake(tools=reply(status=429)), "handshake", ("up", None, ["throttled"])),
        (modern(), "modern", ("up", None, [])),
        (
            modern(opening=UNCACHEABLE, initialize=welcome()),
            "modern",
            ("up", ["python-2"], ["missing_cache_hints", "some_clients_fail"]),
        ),
    ],
)
def test_a_routine_check_names_the_clients_that_it_can(server, era, expected):
    check, failing, _ = seen_of(server, era=era)
    assert (check.outcome, failing, check.findings) == expected


def test_a_sound_modern_server_still_gets_one_request():
    assert seen_of(modern(initialize=welcome()), era="modern")[2] == ["tools/list"]


@pytest.mark.parametrize("trouble", [HOLD, reply(status=429), reply(status=401)])
def test_an_older_era_that_could_not_be_tried_blames_no_client(trouble):
    check, failing, _ = seen_of(modern(initialize=welcome(), tools=trouble), timeout=4)
    assert (check.outcome, check.findings, failing) == ("up", [], None)


def test_a_page_is_judged_by_its_era_and_by_all_of_its_tools():
    tools = [tool("a", inputSchema={"type": "array"})]
    servers = [
        handshake(tools=answers(tools=tools)),
        modern(opening=answers(tools=tools, **TYPED)),
        handshake(tools=answers(tools=[*tools, {}])),
    ]
    for _ in range(2):
        assert [seen_of(server)[0].detail for server in servers] == [
            None,
            'tools/list: tool a: inputSchema.type is not "object"',
            "tools/list: tools[1].name is missing",
        ]
