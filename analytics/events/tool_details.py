"""Describes a change of tools for a webhook, as the site does but cut to a size that receivers take."""

import json
from typing import Any

from analytics.tool_diffs import FieldDiff, ToolDiff, diff_tools, read_tools, shared_start, stored_lists
from muster_core.store.client import Store
from muster_core.text import printable, some

_MOST_CHARACTERS = 30_000
_LONGEST_VALUE = 2000
_LONGEST_NAME = 200
_MOST_FIELDS = 20
_MOST_SENTENCES = 5
_LONGEST_QUOTE = 200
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
        return {"tools": None, "truncated": False}
    tools: list[dict[str, Any]] = []
    size, truncated = 0, False
    for diff in diffs:
        tool = _described(diff)
        size += len(json.dumps(tool, ensure_ascii=False))
        if tools and size > _MOST_CHARACTERS:
            return {"tools": tools, "truncated": True}
        tools.append(tool)
        longest = max((len(text or "") for field in diff.fields for text in field[1:]), default=0)
        truncated |= len(diff.fields) > _MOST_FIELDS or longest > _LONGEST_VALUE
    return {"tools": tools, "truncated": truncated}


def tool_change_text(subject: str, details: dict[str, Any]) -> str:
    """Return the message about a change to the tools of the server that `subject` names."""
    changes = [f" {label}: {some(details[key])}." for key, label in _TOOL_CHANGES.items() if details[key]]
    return f"The tools of {subject} have changed.{''.join(changes)}{tool_sentences(details['tools'])}"


def tool_sentences(tools: list[dict[str, Any]] | None) -> str:
    """Put the first few differences from `tool_details` into sentences, each with a space before it."""
    said = []
    for tool in tools or []:
        name = tool["name"]
        said += [
            f'{name} has a new possible sign of injection: "{sign["passage"]}".' for sign in tool["signs"]
        ]
        if effect := tool["effect"]:
            said.append(f"{name} was {effect['old']}, and is now {effect['new']}.")
        for field in tool["fields"] if tool["change"] == "changed" else []:
            diff = FieldDiff(tuple(field["path"]), field["old"], field["new"])
            runs = [run for run in diff.marked() if run[0] != run[1]]
            went, came = (" … ".join(filter(None, (run[side].strip() for run in runs))) for side in (0, 1))
            parts = [
                f'{verb} "{_cut(text, _LONGEST_QUOTE)}"'
                for verb, text in (("lost", went), ("gained", came))
                if text
            ]
            said.append(f"{diff.label} of {name} {' and '.join(parts) or 'changed'}.")
        if len(said) >= _MOST_SENTENCES:
            break
    return "".join(f" {printable(sentence)}" for sentence in said[:_MOST_SENTENCES])


def _described(diff: ToolDiff) -> dict[str, Any]:
    return {
        "name": _cut(diff.name, _LONGEST_NAME),
        "change": diff.change,
        "effect": diff.effects and {"old": diff.effects[0], "new": diff.effects[1]},
        "signs": [{"code": code, "passage": _cut(text, _LONGEST_VALUE)} for code, text in diff.signs.items()],
        "fields": [_field(field) for field in diff.fields[:_MOST_FIELDS]],
    }


def _field(field: FieldDiff) -> dict[str, Any]:
    """Return the path, the old value and the new value of one changed field in a tool's definition.

    A long value is quoted from just before the change, so that a server cannot hide the change behind filler.
    """
    texts = [field.old or "", field.new or ""]
    start = 0
    if max(map(len, texts)) > _LONGEST_VALUE:
        start = max(0, shared_start(*texts) - _LONGEST_QUOTE)
    old, new = (text and _cut("…" * bool(start) + text[start:], _LONGEST_VALUE) for text in field[1:])
    return {"path": [_cut(key, _LONGEST_NAME) for key in field.path], "old": old, "new": new}


def _cut(text: str, length: int) -> str:
    """Shorten a text to `length`, and escape any lone surrogate, which could not be sent as UTF-8."""
    return (text if len(text) <= length else text[:length] + "…").encode(errors="backslashreplace").decode()
