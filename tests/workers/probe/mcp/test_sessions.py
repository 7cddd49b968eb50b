import asyncio

import pytest

from muster_core.records.jobs import Job
from tests.workers.probe.probing import LOOPBACK, check_of, probe, probe_all, probe_server
from tests.workers.probe.servers import (
    TOOLS,
    answers,
    error,
    greeting,
    handshake,
    in_turn,
    modern,
    welcome,
)
from tests.workers.probe.wire import CLOSE, EVENTS, HOLD, JSON, head, reply, serving
from workers.probe import Prober
from workers.probe.steps import limits

PYTHON = "0123456789abcdef" * 2
"""A session as the Python SDK spells it."""


def deleted(server):
    return [request.headers["Mcp-Session-Id"] for request in server.requests if request.verb == "DELETE"]


def refusal(session, status=400):
    return error(-32600, status, headers=JSON | {"Mcp-Session-Id": session})


@pytest.mark.parametrize(
    ("version", "session", "ended", "left"),
    [
        ("2025-11-25", "s", True, False),
        ("2025-06-18", PYTHON, True, False),
        ("2025-03-26", PYTHON, False, True),
        ("2024-11-05", PYTHON, False, True),
        ("2025-03-26", "s", True, False),
        ("2024-11-05", "e1abbe9e-1a52-4b62-8eed-45539be231c0", True, False),
        ("9.0", PYTHON, True, False),
        ("2025-03-26", None, False, False),
    ],
)
def test_a_session_is_ended_only_where_that_is_safe(version, session, ended, left):
    seen, server = probe_server(handshake(initialize=welcome(version, session)))
    assert ("DELETE" in server.methods, seen.seen.leaves_session) == (ended, left)
    assert (seen.check.era, seen.check.session_issued) == ("handshake", bool(session))


def test_a_failing_check_also_says_whether_it_leaves_a_session():
    failing = handshake(initialize=welcome("2025-03-26", PYTHON), tools=reply(status=500))
    assert probe_server(failing)[0].seen.leaves_session is True
    assert probe_server(lambda _: reply(status=500))[0].seen.leaves_session is None


@pytest.mark.parametrize("goodbye", [reply(status=405), reply(status=500), CLOSE, HOLD])
def test_the_answer_to_delete_changes_nothing(goodbye):
    check = check_of(handshake(DELETE=goodbye))
    assert (check.outcome, check.findings) == ("up", [])


def test_a_check_that_runs_out_of_time_still_ends_its_session():
    check = check_of(handshake(tools=HOLD), timeout=3)
    assert (check.outcome, check.reason, check.steps[-1]) == ("degraded", "read_timeout", "delete")


def test_a_session_on_a_refusal_is_ended_and_never_used():
    _, server = probe_server(handshake(opening=refusal("stray"), initialize=welcome(session=None)))
    assert [request.verb for request in server.requests if "Mcp-Session-Id" in request.headers] == ["DELETE"]


@pytest.mark.parametrize(
    ("steps", "sessions"),
    [
        ({"opening": refusal(PYTHON)}, ["s1", PYTHON]),
        ({"opening": refusal(PYTHON), "initialize": welcome("2025-03-26", "f" * 32)}, []),
        ({"opening": refusal("stray"), "DELETE": HOLD}, ["s1", "stray"]),
        ({"opening": refusal("stray", 402)}, ["stray"]),
        ({"initialize": refusal("failed", 500)}, ["failed"]),
        ({"initialize": [head(200, EVENTS | {"Mcp-Session-Id": "hung"}), HOLD]}, ["hung"]),
        ({"initialize": in_turn(welcome(), welcome(session="s2")), "tools": reply(status=404)}, ["s1", "s2"]),
    ],
)
def test_every_session_that_was_given_is_ended(steps, sessions):
    with serving(handshake(**steps)) as server:
        probe(server.url, timeout=4, deep=True)
    assert list(dict.fromkeys(deleted(server))) == sessions


def test_a_handshake_that_is_given_up_for_the_modern_era_is_ended():
    hung = [head(200, EVENTS | {"Mcp-Session-Id": PYTHON}), HOLD]
    seen, server = probe_server(modern(initialize=hung), era="handshake", timeout=4)
    assert (seen.check.era, deleted(server)[-1:]) == ("modern", [PYTHON])


@pytest.mark.parametrize(
    ("before", "ended", "left"), [(None, [], True), (True, [], True), (False, [PYTHON], None)]
)
def test_without_a_version_only_an_earlier_check_shows_that_delete_is_safe(before, ended, left):
    seen, server = probe_server(handshake(initialize=refusal(PYTHON, 500)), leaves_session=before)
    assert (deleted(server), seen.check.leaves_session) == (ended, left)


def test_a_check_that_is_cancelled_ends_its_session():
    async def run():
        loop = asyncio.get_running_loop()

        def cancel(_):
            loop.call_soon_threadsafe(check.cancel)
            return HOLD

        with serving(handshake(tools=cancel)) as server:
            async with Prober(LOOPBACK, region="test") as prober:
                check = asyncio.create_task(prober.check(Job(url=server.url)))
                await asyncio.wait([check])
        return check.cancelled(), deleted(server)

    assert asyncio.run(run()) == (True, ["s1"])


@pytest.mark.parametrize("step", ["initialized", "tools"])
@pytest.mark.parametrize(
    "lost", [reply(b"No session", 404), error(-32000, message="No valid session ID provided")]
)
def test_a_lost_session_is_started_again_once(step, lost):
    works = {"initialized": reply(status=202), "tools": answers(tools=TOOLS)}[step]
    check = check_of(handshake(**{step: in_turn(lost, works)}))
    assert (check.outcome, check.tool_count, check.findings) == ("up", 3, ["session_restarted"])
    check = check_of(handshake(**{step: lost}))
    assert (check.outcome, check.reason, check.steps.count("initialize")) == ("degraded", "session_lost", 2)


@pytest.mark.parametrize("status", [200, 400])
def test_a_server_with_one_session_for_everybody(status):
    check = check_of(
        handshake(initialize=error(-32600, status, "Invalid Request: Server already initialized"))
    )
    assert (check.outcome, check.reason) == ("degraded", "single_session")


def test_cookies_last_one_check():
    def answer(request):
        if request.method == "initialize":
            return reply(
                greeting(request), headers=JSON | {"Set-Cookie": "lb=2; Path=/", "set-cookie": "x=\xff"}
            )
        return handshake()(request) if request.headers["Cookie"] == "lb=2" else reply(status=404)

    with serving(answer) as server:
        results = probe_all([Job(url=server.url)] * 2)
    assert [seen.check.outcome for seen in results] == ["up", "up"]
    assert not any(request.headers["Cookie"] for request in server.requests if request.method == "initialize")


def test_a_server_that_closes_each_connection_unannounced_is_up():
    check = check_of(lambda request: [handshake()(request), CLOSE])
    assert (check.outcome, check.tool_count) == ("up", 3)


def test_a_flood_of_cookies_is_cut_off():
    flood = JSON | {"Set-Cookie": "\r\nSet-Cookie: ".join(f"c{number}=1" for number in range(2000))}
    seen, server = probe_server(handshake(initialize=lambda r: reply(greeting(r), headers=flood)))
    assert (seen.check.outcome, server.requests[-1].headers["Cookie"].count("=")) == ("up", limits.COOKIES)
