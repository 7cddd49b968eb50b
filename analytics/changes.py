"""Records a day's moves between eras and its changes to tool definitions."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from muster_core.store import Store, sql

# Tool lists can be megabytes each, so only this many changes are compared at once.
_BATCH = 100
_LISTS = "SELECT tool_hash, tools FROM tool_lists WHERE tool_hash IN {hashes:Array(String)}"
_COMPARED = """
SELECT * EXCEPT (day, url, round) FROM tool_changes
WHERE compared AND day IN (SELECT day FROM analysed_days WHERE day = {day:Date} AND method = {method:UInt16})
"""
_DIGITS = re.compile(r"\d+")

Pair = tuple[str, str]
Tools = dict[str, dict[str, Any]]


def record_changes(store: Store, parameters: Mapping[str, Any]) -> None:
    query = sql("analytics", "changes")
    store.execute(
        f"INSERT INTO day_era_moves SELECT {{day:Date}}, {{build:UInt64}}, * FROM (\n{query})",
        column="era",
        **parameters,
    )
    changes = store.rows(
        f"SELECT url, round, before AS from_hash, after AS to_hash FROM (\n{query})",
        column="tool_hash",
        **parameters,
    )
    # A day is built again after each round, and some servers change their tools at every check.
    compared = {
        (row.pop("from_hash"), row.pop("to_hash")): row for row in store.rows(_COMPARED, **parameters)
    }
    compared.update(
        _compare_stored(store, {(c["from_hash"], c["to_hash"]) for c in changes} - compared.keys())
    )
    build = {"day": parameters["day"], "build": parameters["build"]}
    store.insert(
        "day_tool_changes",
        [build | change | compared.get((change["from_hash"], change["to_hash"]), {}) for change in changes],
    )


def _compare_stored(store: Store, pairs: Iterable[Pair]) -> Iterator[tuple[Pair, dict[str, Any]]]:
    remaining = iter(sorted(pairs))
    while batch := list(itertools.islice(remaining, _BATCH)):
        lists = {
            key: _by_name(tools) for key, tools in store.stream(_LISTS, hashes=list(set().union(*batch)))
        }
        for pair in batch:
            before, after = map(lists.get, pair)
            if before is not None and after is not None:
                yield pair, compare(before, after)


def compare(before: Tools, after: Tools) -> dict[str, Any]:
    def differing(*keys: str) -> list[str]:
        kept = sorted(before.keys() & after.keys())
        return [name for name in kept if any(before[name].get(key) != after[name].get(key) for key in keys)]

    def without_digits(tools: Tools) -> dict[str, str]:
        return {
            name: _DIGITS.sub("0", json.dumps(tool, sort_keys=True, ensure_ascii=False))
            for name, tool in tools.items()
        }

    return {
        "compared": True,
        "added": sorted(after.keys() - before.keys()),
        "removed": sorted(before.keys() - after.keys()),
        "reworded": differing("title", "description"),
        "schema_changed": differing("inputSchema", "outputSchema"),
        "digits_only": before != after and without_digits(before) == without_digits(after),
    }


def _by_name(tools: str) -> Tools | None:
    # The definitions are a server's text: one that cannot be read must not stop the analysis.
    with suppress(msgspec.DecodeError, RecursionError):
        listed = msgspec.json.decode(tools, type=list[Any])
        return {str(tool.get("name")): tool for tool in listed if isinstance(tool, dict)}
    return None
