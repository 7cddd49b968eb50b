"""Builds a catalog of test servers with earlier checks, so that a benchmark measures routine rounds."""

import hashlib
import itertools
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from benchmarks.cheap_lab import ADDRESSES
from benchmarks.population import population
from benchmarks.stage import Stage
from muster.lab.script import MIX, Server
from muster.lab.servers import KINDS, message_for
from muster_core.catalog.endpoint import provider_of

REALISTIC_MIX = {kind: count for kind, count in MIX.items() if kind != "throttling"} | {"hanging": 4}
"""How many servers of each kind there are in the demo's 200, changed so that 2% of them hang."""
_REGISTRY = 10_602

# One in ten of the dead servers died within the last day, so that its failures need confirming.
_PAST_ROUNDS = """
INSERT INTO raw_planned_checks (url, round, region, host, provider)
SELECT url, at, {region:String}, host, provider FROM listing_spans ARRAY JOIN {starts:Array(UInt32)} AS at;

INSERT INTO raw_checks
    (url, round, region, attempt, checked_at, deep, outcome, era, tool_hash, reviewed, auth_kind, address)
WITH indexOf({kinds:Array(String)}, splitByChar('/', url)[4]) AS kind,
    at = arrayMin({starts:Array(UInt32)}) AND cityHash64(url) % 10 = 0 AS lived
SELECT url, at, {region:String}, 1, toDateTime(at), at = arrayMax({starts:Array(UInt32)}),
    if(lived, 'up', {outcomes:Array(String)}[kind]) AS outcome, {eras:Array(String)}[kind],
    if(outcome = 'up', {hash:String}, NULL), outcome = 'up', if(outcome = 'up', 'none', NULL),
    concat('127.0.0.', toString(1 + CRC32(host) % {addresses:UInt8}))
FROM listing_spans ARRAY JOIN {starts:Array(UInt32)} AS at;

INSERT INTO raw_plans (round, round_seconds, planned, closes_at, tries)
SELECT at, 1800, count(), toDateTime(at + 1500), 1 FROM listing_spans ARRAY JOIN {starts:Array(UInt32)} AS at
GROUP BY at;

INSERT INTO raw_tool_lists (tool_hash, tools) SELECT {hash:String}, '[]';

INSERT INTO robots_reads
SELECT DISTINCT
    arrayStringConcat(arraySlice(splitByChar('/', url), 1, 3), '/'), arrayMax({starts:Array(UInt32)}), ''
FROM listing_spans
"""


def tool_hash() -> str:
    """Return the hash of the test servers' tools, calculated independently of the probe's code."""
    tools = json.loads(message_for("session", {"id": 1, "method": "tools/list"})[1])["result"]["tools"]
    spelled = json.dumps(sorted(tools, key=lambda tool: tool["name"]), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(spelled.encode()).hexdigest()[:32]


def servers(size: int, mix: Mapping[str, int] = REALISTIC_MIX) -> Iterator[Server]:
    """Yield `size` test servers, by repeating a catalog that is shaped like the official registry.

    Scaling the registry up instead would give its largest host more endpoints than the rate limit allows.
    """
    registry = population(_REGISTRY, mix)
    copies = (
        server._replace(host=server.host.replace(".test", f"-{copy}.test"))
        for copy in itertools.count()
        for server in registry
    )
    return itertools.islice(copies, size)


def write_catalog(stage: Stage, size: int, mix: Mapping[str, int] = REALISTIC_MIX) -> Path:
    path = stage.home / "servers.csv"
    with path.open("w") as file:
        file.write("url,provider,public\n")
        file.writelines(
            f"{stage.url(server)},{provider_of(server.host)},yes\n" for server in servers(size, mix)
        )
    return path


def add_past_rounds(stage: Stage, region: str, seconds_ago: Sequence[int]) -> None:
    """Store rounds from the given numbers of seconds ago, so that only part of the daily work is due."""
    now = int(time.time())
    stage.store.execute(
        _PAST_ROUNDS,
        starts=[now - seconds for seconds in seconds_ago],
        addresses=len(ADDRESSES),
        region=region,
        kinds=list(KINDS),
        outcomes=[kind.outcome for kind in KINDS.values()],
        eras=[kind.era for kind in KINDS.values()],
        hash=tool_hash(),
    )
