"""Records what changed about each server on a day: its era (generation of MCP), its login and its tools."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import Any, NamedTuple

from more_itertools import chunked, flatten

from analytics.tool_diffs import Tools, read_tools, stored_lists
from muster_core.store.client import Store, sql

CHANGE_INPUTS = sql(__package__, "change_inputs")

_ALL_CHANGES = sql(
    __package__,
    "all_changes",
    changes=sql(__package__, "changes"),
    access_changes=sql(__package__, "access_changes"),
    change_inputs=CHANGE_INPUTS,
)
# Tool lists can be megabytes each, so only this many changes are compared at once.
_BATCH = 200
_COMPARED = """
SELECT * EXCEPT (day, build, url, round, server_version) FROM day_tool_changes
WHERE compared AND build = {replaces:UInt64}
    AND build IN (SELECT build FROM day_builds WHERE method = {method:UInt16})
"""
_URLS_PER_QUERY = 5000
_VERSIONS = """
SELECT url, round, tool_hash, argMin(server_version, attempt) FROM raw_checks
WHERE toDate(round) = {day:Date} AND CRC32(url) IN {urls:Array(UInt32)} AND tool_hash IS NOT NULL
GROUP BY url, round, tool_hash
"""
# Only this many tool names are kept for a change. A server that flips between two huge lists would otherwise
# have all their names stored at every check.
NAMES_KEPT = 100
NAME_LENGTH = 128
_DIGITS = re.compile(r"\d+")

Pair = tuple[str, str]


class ChangeTally(NamedTuple):
    """Counts the rows that were read and written while finding a day's changes to servers.

    `verify.sql` compares the tables with these counts, to detect missing rows.
    """

    change_inputs: int = 0
    changes: int = 0


def record_changes(store: Store, parameters: Mapping[str, Any]) -> ChangeTally:
    """Find and store the changes to each server's MCP generation, login and tools on one day.

    `parameters` names the day, and the version of its figures (the build) that the rows belong to.
    """
    inputs, moves, accesses, changes = 0, [], [], []
    for subject, url, start, before, after in store.stream(_ALL_CHANGES, **parameters):
        row = {"day": parameters["day"], "build": parameters["build"], "url": url, "round": start}
        if subject == "era":
            moves.append(row | {"from_era": before, "to_era": after})
        elif subject == "access":
            accesses.append(row | {"from_kind": before, "to_kind": after})
        elif subject == "tools":
            changes.append(row | {"from_hash": before, "to_hash": after})
        else:
            inputs = int(after)
    store.insert("day_era_moves", moves)
    store.insert("day_access_changes", accesses)
    if changes:
        _record_tool_changes(store, parameters, changes)
    return ChangeTally(inputs, len(moves) + len(accesses) + len(changes))


def _record_tool_changes(store: Store, parameters: Mapping[str, Any], changes: list[dict[str, Any]]) -> None:
    # Reuse the comparisons of the build that is being replaced. A day is built again after each round, and
    # some servers change their tools at every check.
    compared = {
        (row.pop("from_hash"), row.pop("to_hash")): row for row in store.rows(_COMPARED, **parameters)
    }
    pairs = [(change["from_hash"], change["to_hash"]) for change in changes]
    compared.update(_compare_stored(store, [pair for pair in dict.fromkeys(pairs) if pair not in compared]))
    _add_versions(store, parameters["day"], changes)
    store.insert(
        "day_tool_changes",
        [change | compared.get(pair, {}) for change, pair in zip(changes, pairs, strict=True)],
    )


def _add_versions(store: Store, day: date, changes: list[dict[str, Any]]) -> None:
    """Add to each change the version that the server gave in the check which saw the new tools."""
    # The query names the URLs by their checksums, because the URLs themselves could make it too long.
    urls = {zlib.crc32(change["url"].encode()) for change in changes}
    versions = {
        (url, start, tool_hash): version
        for batch in chunked(urls, _URLS_PER_QUERY)
        for url, start, tool_hash, version in store.stream(_VERSIONS, day=day, urls=batch)
    }
    for change in changes:
        change["server_version"] = versions.get((change["url"], change["round"], change["to_hash"]))


def _compare_stored(store: Store, pairs: Iterable[Pair]) -> Iterator[tuple[Pair, dict[str, Any]]]:
    """Compare each pair of tool lists, and leave out a pair for which a list is not stored.

    The pairs are in order of endpoint and time, so a batch reads a list once for two neighbouring pairs.
    """
    for batch in chunked(pairs, _BATCH):
        lists = {key: read_tools(tools) for key, tools in stored_lists(store, flatten(batch)).items()}
        for pair in batch:
            if lists.keys() >= set(pair):
                before, after = map(lists.get, pair)
                yield pair, compare({}, {}) if before is None or after is None else compare(before, after)


def compare(before: Tools, after: Tools) -> dict[str, Any]:
    """Return the names of the tools that were added, removed, reworded or given a new schema."""
    altered = sorted(name for name in before.keys() & after.keys() if before[name] != after[name])

    def differing(*keys: str) -> list[str]:
        return [
            name for name in altered if any(before[name].get(key) != after[name].get(key) for key in keys)
        ]

    def without_digits(tools: Tools) -> list[str]:
        texts = (json.dumps(tools[name], ensure_ascii=False, sort_keys=True) for name in altered)
        return [_DIGITS.sub("0", text) for text in texts]

    same_names = before.keys() == after.keys()
    return {
        "compared": True,
        "added": _some(after.keys() - before.keys()),
        "removed": _some(before.keys() - after.keys()),
        "reworded": _some(differing("title", "description")),
        "schema_changed": _some(differing("inputSchema", "outputSchema")),
        "digits_only": bool(same_names and altered) and without_digits(before) == without_digits(after),
    }


def _some(names: Iterable[str]) -> list[str]:
    return [name[:NAME_LENGTH].encode(errors="replace").decode() for name in sorted(names)[:NAMES_KEPT]]
