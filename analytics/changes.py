"""Records a day's moves between eras and its changes to tool definitions."""

import itertools
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from muster_core.store import Store, sql

# Tool lists can be megabytes each, so only this many changes are compared at once.
_BATCH = 100
_LISTS = "SELECT tool_hash, tools FROM tool_lists WHERE tool_hash IN {hashes:Array(String)}"
_DIGITS = re.compile(r"\d+")

Tools = dict[str, dict[str, Any]]


def record_changes(store: Store, parameters: Mapping[str, Any]) -> None:
    query = sql("analytics", "changes")
    store.execute(
        f"INSERT INTO day_era_moves SELECT {{day:Date}}, {{build:UInt64}}, * FROM (\n{query})",
        column="era",
        **parameters,
    )
    changes = iter(store.rows(query, column="tool_hash", **parameters))
    rows = []
    while batch := list(itertools.islice(changes, _BATCH)):
        hashes = sorted({change[side] for change in batch for side in ("before", "after")})
        lists = {key: _by_name(tools) for key, tools in store.stream(_LISTS, hashes=hashes)}
        for change in batch:
            before, after = lists.get(change["before"]), lists.get(change["after"])
            rows.append(
                {
                    "day": parameters["day"],
                    "build": parameters["build"],
                    "url": change["url"],
                    "round": change["round"],
                    "from_hash": change["before"],
                    "to_hash": change["after"],
                }
                | ({} if before is None or after is None else compare(before, after))
            )
    store.insert("day_tool_changes", rows)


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
