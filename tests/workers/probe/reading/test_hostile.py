import json
import subprocess
import sys
from pathlib import Path

from tests.workers.probe.hostile import HOSTILE
from tests.workers.probe.probing import check_of, probe_server
from tests.workers.probe.servers import (
    handshake,
    modern,
    result,
)
from tests.workers.probe.wire import reply, serving

BATCH = """
import asyncio, json, os, resource, sys

# A process inherits the peak of the one that started it, but a fork of this small one starts afresh.
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
from muster_core.records.jobs import Job
import uvloop
from tests.workers.probe.probing import LOOPBACK
from workers.probe import Prober

async def run(urls, endless):
    # No time runs out, so that a slow machine changes no reason.
    async with Prober(LOOPBACK, region="test", timeout=86_400) as prober:
        checks = [asyncio.create_task(prober.check(Job(url=url, era="handshake"))) for url in urls]
        await asyncio.wait([check for url, check in zip(urls, checks) if url not in endless])
        return [check.result() if check.done() else None for check in checks]

results = uvloop.run(run(*json.load(sys.stdin)))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
rows = [r and (r.check.reason, r.check.tool_count, bool(r.tool_list), r.seen.tool_hash) for r in results]
json.dump({"peak": peak, "rows": rows}, sys.stdout)
"""


def test_each_attack_ends_in_a_clear_outcome_and_a_row_that_inserts(store):
    results = {}
    for name, (tools, reason) in HOSTILE.items():
        results[name], _ = probe_server(handshake(tools=tools), timeout=2 if reason == "read_timeout" else 60)
    assert {name: seen.check.reason for name, seen in results.items()} == {
        name: reason for name, (_, reason) in HOSTILE.items()
    }
    store.insert("raw_checks", [seen.check for seen in results.values()])
    store.insert("raw_tool_lists", [seen.tool_list for seen in results.values() if seen.tool_list] * 2)
    assert store.value("SELECT count() FROM checks WHERE outcome IN ('up', 'degraded')") == len(HOSTILE)
    assert store.value("SELECT count() FROM tool_lists WHERE JSONLength(tools) = 1") == 5


def test_absurd_fields_are_stored_short_and_harmless(store):
    text = "\x1b]0;owned\x07\x00\ud800\u202e" + "x" * 100_000
    names = {f"{n}{text[:200]}": {} for n in range(500)}
    fields = {
        "serverInfo": {"name": text, "version": text},
        "capabilities": names | {"tools": {}, "extensions": names},
    }

    def escaped(**fields):
        return lambda request: reply(json.dumps(result(request, **fields)).encode())

    checks = [
        check_of(
            modern(
                opening=escaped(tools=[], resultType="complete", ttlMs=10**40, cacheScope=text),
                discover=escaped(supportedVersions=["2026-07-28", text, 7], **fields),
            )
        ),
        check_of(
            handshake(
                initialize=escaped(protocolVersion="1\r\nInjected: yes" + text, **fields),
                tools=reply(
                    json.dumps({"jsonrpc": "2.0", "error": {"code": 10**40, "message": text}}).encode()
                ),
            )
        ),
    ]
    store.insert("raw_checks", checks)
    rows = store.rows("SELECT * FROM checks ORDER BY tool_count")
    assert [(row["outcome"], row["tool_count"]) for row in rows] == [("degraded", 0), ("degraded", None)]
    for row in rows:
        texts = (
            [value for value in row.values() if isinstance(value, str)]
            + row["capabilities"]
            + row["extensions"]
        )
        assert all(value.isprintable() and len(value) <= 200 for value in texts)
        assert len(texts) < 100


def test_a_batch_of_200_attackers_stays_small_and_spares_its_neighbours():
    servers = [handshake(tools=tools) for tools, _ in HOSTILE.values()]
    with serving(lambda r: servers[int(r.path[1:])](r)) as hostile, serving(handshake()) as healthy:
        urls = []
        for number in range(200):
            urls += [healthy.url] * (number % 10 == 0) + [f"{hostile.origin}/{number % len(servers)}"]
        reasons = {f"{hostile.origin}/{n}": reason for n, (_, reason) in enumerate(HOSTILE.values())}
        endless = [url for url, reason in reasons.items() if reason == "read_timeout"]
        batch = subprocess.run(
            [sys.executable, "-c", BATCH],
            input=json.dumps([urls, endless]),
            text=True,
            stdout=subprocess.PIPE,
            check=True,
            cwd=Path(__file__).parents[4],
        )
    report = json.loads(batch.stdout)
    assert report["peak"] < 1e9
    assert [row is None for row in report["rows"]] == [url in endless for url in urls]
    for url, row in zip(urls, report["rows"], strict=True):
        if row:
            reason, count, has_list, remembered_hash = row
            assert reason == reasons.get(url, "")
            assert has_list == (remembered_hash is not None)
            assert url != healthy.url or (count, has_list) == (3, True)
