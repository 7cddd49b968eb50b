"""The probe says of each server what the official clients find.

docs/reference/clients.md describes the test.
"""

import re
from pathlib import Path

import pytest

from muster_core.records.check import FAILING
from muster_core.records.jobs import Job
from tests.workers.probe.clients.comparing import probe_each, serving_cases
from tests.workers.probe.clients.deployed import DEPLOYED
from tests.workers.probe.clients.field_variations import HANDSHAKE_FIELDS, MODERN_FIELDS
from tests.workers.probe.clients.official import official_clients
from tests.workers.probe.clients.wire_variations import WIRE

GROUPS = {
    "deployed": DEPLOYED,
    "wire": WIRE,
    "handshake fields": HANDSHAKE_FIELDS,
    "modern fields": MODERN_FIELDS,
}
ALL = ["python-1", "python-2", "typescript-1", "typescript-2"]
# Some clients hang on a reply that they cannot read. A case in dispute is tried again with the long wait.
WAITS = (4, 30)

DISAGREEMENTS = {
    "needs its cookie": (["typescript-1", "typescript-2"], []),
    "hangs up on the unexpected": (["python-2"], []),
    "both eras, without resultType": (["python-2"], []),
    "loses the first session": (ALL, []),
    "only a later revision": (ALL, ["python-1", "typescript-1"]),
    "handshake tools/list: zstd": (ALL, ["python-1", "python-2"]),
    "both eras, modern server/discover: two lengths": (["python-2"], []),
}
"""The clients that fail, and those that the probe takes to fail."""


@pytest.fixture(scope="module")
def visit():
    with official_clients() as visit:
        yield visit


def dispute(name, found, probed):
    """What the probe gets wrong about one case, given each client's result."""
    check, observation = probed.check, probed.observation
    failing = sorted(client for client, result in found.items() if "error" in result)
    said = ALL if check.outcome in FAILING else observation.failing_clients
    if (failing, said) != DISAGREEMENTS.get(name, (failing, failing)):
        return f"{failing} fail, but the probe says {said} ({check.outcome}, {check.detail}): {found}"
    if name in DISAGREEMENTS:
        return None
    if (check.outcome == "up") != (failing != ALL):
        return f"{failing} fail, but it is {check.outcome}"
    modern_only = check.era == "modern" and not check.dual_era
    faulted = [client for client in failing if not (modern_only and client.endswith("-1"))]
    if ("some_clients_fail" in check.findings) != (check.outcome == "up" and bool(faulted)):
        return f"{failing} fail, but the findings are {check.findings}"
    counts = {result["tools"] for result in found.values() if result.get("tools")}
    dropped = "invalid_header_annotation" in check.findings
    if counts and max(counts) != check.tool_count - dropped:
        return f"the clients list {counts} tools, and the probe {check.tool_count} with {check.findings}"
    return None


def disputes(cases, visit, seconds):
    with serving_cases() as url_of:
        found = visit(lambda _: [url_of(make) for make in cases.values()], seconds)
        probed = probe_each([Job(url=url_of(make), deep=True) for make in cases.values()], seconds)
    return {
        name: wrong
        for number, name in enumerate(cases)
        if (wrong := dispute(name, {client: found[client][number] for client in ALL}, probed[number]))
    }


@pytest.mark.service
@pytest.mark.parametrize("group", GROUPS)
def test_the_probe_agrees_with_the_official_clients(group, visit):
    cases = GROUPS[group]
    for seconds in WAITS:
        wrong = disputes(cases, visit, seconds)
        cases = {name: cases[name] for name in wrong}
    assert not wrong, "\n".join(f"{name}: {how[:600]}" for name, how in wrong.items())


def test_the_page_gives_the_cases_the_disagreements_and_the_versions():
    here = Path(__file__).parent
    page = (here.parents[3] / "docs/reference/clients.md").read_text(encoding="utf-8")
    assert f"{sum(map(len, GROUPS.values())):,} cases" in page
    assert all(f"| {len(cases)} |" in page for cases in GROUPS.values())
    assert re.findall(r"^\| `(.*?)` \|", page.partition("## Disagreements")[2], re.M) == list(DISAGREEMENTS)
    pins = [here / "drivers" / "package.json", *(here.parent / "mcp" / "sdks").glob("mcp-?.txt")]
    versions = [v for pin in pins for v in re.findall(r'(?:^mcp==|": ")([0-9.]+)', pin.read_text(), re.M)]
    assert len(versions) == len(ALL) and all(f"| {version} |" in page for version in versions)
