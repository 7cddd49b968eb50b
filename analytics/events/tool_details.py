"""Describes a change of tools for a webhook, as the site does but cut to a size that receivers take."""

import json
from typing import Any

from analytics.tool_diffs import FieldDiff, ToolDiff, diff_tools, read_tools, stored_lists
from muster_core.changes.schemas import LEVELS
from muster_core.changes.wording import LONGEST_QUOTE, cut, shared_start
from muster_core.store.client import Store
from muster_core.text import printable, some

_MOST_CHARACTERS = 30_000
_LONGEST_VALUE = 2000
_LONGEST_NAME = 200
_MOST_FIELDS = 20
_MOST_SENTENCES = 5
_TOOL_CHANGES = {
    "added": "Added",
    "removed": "Removed",
    "reworded": "Reworded",
    "schema_changed": "New schema",
}


def tool_details(store: Store, from_hash: str, to_hash: str) -> dict[str, Any]:
    """Return the differences between two stored lists of tools, and whether they had to be cut short."""
    lists = stored_lists(store, [from_hash, to_hash])
    diffs = diff_tools(read_tools(lists.get(from_hash)), read_tools(lists.get(to_hash)))
    if diffs is None:
        return {"breaking": None, "tools": None, "truncated": False}
    breaking = any(diff.level == "breaking" for diff in diffs)
    tools: list[dict[str, Any]] = []
    size, truncated = 0, False
    for diff in diffs:
        tool = _described(diff)
        size += len(json.dumps(tool, ensure_ascii=False))
        if tools and size > _MOST_CHARACTERS:
            truncated = True
            break
        tools.append(tool)
        longest = max((len(text or "") for field in diff.fields for text in field[1:]), default=0)
        truncated |= max(len(diff.fields), len(diff.changes)) > _MOST_FIELDS or longest > _LONGEST_VALUE
    return {"breaking": breaking, "tools": tools, "truncated": truncated}


def tool_change_text(subject: str, details: dict[str, Any]) -> str:
    """Return the message about a change to the tools of the server that `subject` names."""
    verdict = ", in a way that breaks callers" if details["breaking"] else ""
    names = [f" {label}: {some(details[key])}." for key, label in _TOOL_CHANGES.items() if details[key]]
    changes = [change for tool in details["tools"] or [] for change in tool["changes"]]
    # Two sentences are kept for warnings, so that many breaking changes cannot hide a sign of injection.
    ranked = [[change for change in changes if change["level"] == level] for level in LEVELS]
    shown = [*ranked[0][: _MOST_SENTENCES - min(len(ranked[1]), 2)], *ranked[1], *ranked[2]][:_MOST_SENTENCES]
    said = [f" {change['level'].capitalize()}: {printable(change['text'])}" for change in shown]
    return f"The tools of {subject} have changed{verdict}.{''.join(names + said)}"


def _described(diff: ToolDiff) -> dict[str, Any]:
    return {
        "name": cut(diff.name, _LONGEST_NAME),
        "change": diff.change,
        "level": diff.level,
        "changes": [{"level": each.level, "text": each.text} for each in diff.changes[:_MOST_FIELDS]],
        "effect": diff.effects and {"old": diff.effects[0], "new": diff.effects[1]},
        "signs": [{"code": code, "passage": cut(text, _LONGEST_VALUE)} for code, text in diff.signs.items()],
        "fields": [_field(field) for field in diff.fields[:_MOST_FIELDS]],
    }


def _field(field: FieldDiff) -> dict[str, Any]:
    """Return the path, the old value and the new value of one changed field in a tool's definition.

    A long value is quoted from just before the change, so that a server cannot hide the change behind filler.
    """
    texts = [field.old or "", field.new or ""]
    start = 0
    if max(map(len, texts)) > _LONGEST_VALUE:
        start = max(0, shared_start(*texts) - LONGEST_QUOTE)
    old, new = (text and cut("…" * bool(start) + text[start:], _LONGEST_VALUE) for text in field[1:])
    return {"path": [cut(key, _LONGEST_NAME) for key in field.path], "old": old, "new": new}
