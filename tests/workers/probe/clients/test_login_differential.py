"""The probe names the clients whose OAuth login fails, as the official clients themselves find.

docs/reference/clients.md describes the test.
"""

import asyncio
import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
import uvloop

from muster.lab.resolver import resolver
from muster_core.records.jobs import Job
from muster_core.runtime.settings import Settings
from tests.workers.probe.clients.login_variations import LOGINS, status
from tests.workers.probe.clients.official import DRIVERS, node_driver
from tests.workers.probe.mcp.test_official_sdks import python_of
from tests.workers.probe.wire import CLOSE, HOLD, JSON, reply, serving
from workers.probe import Prober

CASES = {name: case for group in LOGINS.values() for name, case in group.items()}
# A case in dispute is tried again with the long wait, in case the machine was busy.
WAITS = (3, 30)
ALL = ["python-1", "python-2", "typescript-1", "typescript-2"]
DISAGREEMENTS = {
    "usual endpoints, no server metadata": (["python-1", "python-2"], ALL),
    "usual endpoints on one host, no server metadata": ([], ALL),
}
"""The clients that fail, and those that the probe takes to fail. Only registering would show the truth."""


@contextmanager
def serving_logins(cases):
    """Gives the server and each case's URL. Each case has two host names of its own."""

    def filled(text, number):
        for word, host in (("SELF", "self"), ("AUTH", "auth")):
            text = text.replace(word, f"http://{host}.{number}.test:{server.port}")
        return text.replace("CLOSED", f"http://closed.test:{closed.getsockname()[1]}")

    def answer(request):
        host, number, _ = request.headers["Host"].split(".")
        case, host = cases[int(number)], host.upper()
        page = case.get(host + request.path) or case.get(f"{host}/*") or status(404)
        if page is HOLD or page is CLOSE:
            return page
        code, body, headers = status(200, page, JSON) if isinstance(page, dict) else page
        headers = {name: filled(value, number) for name, value in headers.items()}
        return reply(filled(body, number).encode(), code, headers)

    with serving(answer) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield server, [filled("SELF/mcp", number) for number in range(len(cases))]


def metadata_in(case):
    return [page for page in case.values() if isinstance(page, dict) and "response_types_supported" in page]


def needs_registering_by_hand(case):
    """Such a login is not broken, so the clients are given an id, as its users would give them one."""
    offers = {"registration_endpoint", "client_id_metadata_document_supported"}
    return any(all(page.get(name) is None for name in offers) for page in metadata_in(case))


def ask_clients(cases, urls, seconds):
    node = ["node", "--input-type=module", "--eval", (DRIVERS / "login/driver.mjs").read_text()]
    commands = {f"python-{n}": [python_of(f"mcp-{n}"), DRIVERS / "login/driver.py", n] for n in "12"}
    commands |= {f"typescript-{n}": [*node, n] for n in "12"}
    visits = [
        {"url": url, "registered": needs_registering_by_hand(case)}
        for url, case in zip(urls, cases, strict=True)
    ]
    question, packages = json.dumps({"visits": visits, "seconds": seconds}), node_driver().parent

    def ask(command):
        return json.loads(subprocess.check_output(command, input=question, text=True, cwd=packages))

    with ThreadPoolExecutor(len(commands)) as pool:
        return dict(zip(commands, pool.map(ask, commands.values()), strict=True))


async def ask_probe(urls, seconds):
    room = asyncio.Semaphore(16)
    with resolver(lambda name: "127.0.0.1" if name.endswith(".test") else None) as dns:
        settings = Settings(allow_networks="127.0.0.1/32", dns_servers=dns)
        async with Prober(settings, region="test", timeout=seconds) as prober:

            async def check(url):
                async with room:
                    return (await prober.check(Job(url=url, deep=True))).check

            return await asyncio.gather(*map(check, urls))


def disputes(cases, seconds):
    with serving_logins(list(cases.values())) as (server, urls):
        checks = uvloop.run(ask_probe(urls, seconds))
        assert {request.path for request in server.requests if request.verb != "GET"} == {"/mcp"}
        found = ask_clients(cases.values(), urls, seconds)
    wrong = {}
    for number, (name, check) in enumerate(zip(cases, checks, strict=True)):
        results = {client: each[number] for client, each in found.items()}
        failing = [client for client, result in results.items() if "error" in result]
        said = (
            check.outcome,
            check.reviewed,
            check.login_failing_clients,
            "login_broken" in check.review_findings,
        )
        real, expected = DISAGREEMENTS.get(name, (failing, failing))
        if (failing, said) != (real, ("gated", True, expected, bool(expected))):
            wrong[name] = f"{failing} fail, but the probe says {said}, {check.findings}: {results}"
    return wrong


@pytest.mark.service
def test_the_probe_names_the_clients_that_cannot_log_in():
    cases = CASES
    for seconds in WAITS:
        wrong = disputes(cases, seconds)
        if not (cases := {name: cases[name] for name in wrong}):
            break
    assert not wrong, "\n".join(f"{name}: {how[:900]}" for name, how in wrong.items())


def test_the_page_gives_the_number_of_cases():
    page = (Path(__file__).parents[4] / "docs/reference/clients.md").read_text(encoding="utf-8")
    assert f"{len(CASES)} logins" in page
    assert all(f"| {group.title()} | {len(cases)} |" in page for group, cases in LOGINS.items())
