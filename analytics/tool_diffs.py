"""Works out what differs between two lists of a server's tools, for both the site and the webhook."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any, NamedTuple

from muster_core.method.signs import signs_in_all, texts_of
from muster_core.store.client import Store

Tools = dict[str, dict[str, Any]]

_LISTS = """
SELECT tool_hash, if(length(tools) <= {most_bytes:UInt32}, tools, NULL) AS text
FROM raw_tool_lists WHERE tool_hash IN {hashes:Array(String)} LIMIT 1 BY tool_hash
"""
_ABSENT: Any = object()
_DEEPEST = 8
_MOST_WORDS = 1000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_WORD = re.compile(r"(?s) ?\w+|.")


class FieldDiff(NamedTuple):
    """Holds the old and the new value of one field of a tool, such as its description.

    A string is kept as it is, any other value is written as JSON, and an absent value is None.
    """

    path: tuple[str, ...]
    old: str | None
    new: str | None

    @property
    def label(self) -> str:
        """Return the field's name for a reader, such as "Parameter bcc"."""
        match self.path:
            case ("description" | "title" as name,):
                return name.capitalize()
            case ("inputSchema", "required"):
                return "Required parameters"
            case ("inputSchema", "properties", name, *rest):
                return f"Parameter {name}" + (f": {'.'.join(rest)}" if rest else "")
            case ("annotations", name):
                return f"Annotation {name}"
        return ".".join(self.path)

    def marked(self) -> list[tuple[str, str]]:
        """Split the two values into pairs of (old words, new words), so that a page can mark what changed.

        The two parts of a pair are equal where nothing changed.
        """
        old, new = _WORD.findall(self.old or ""), _WORD.findall(self.new or "")
        start = shared_start(old, new)
        end = shared_start(reversed(old[start:]), reversed(new[start:]))
        went, came = old[start : len(old) - end], new[start : len(new) - end]
        runs = [(went, came)]
        # Matching takes quadratic time, so a long change stays one pair.
        if max(len(went), len(came)) <= _MOST_WORDS:
            runs = [
                (went[a:b], came[c:d]) for _, a, b, c, d in SequenceMatcher(None, went, came).get_opcodes()
            ]
        runs = [(old[:start],) * 2, *runs, (old[len(old) - end :],) * 2]
        return [("".join(before), "".join(after)) for before, after in runs if before or after]


class ToolDiff(NamedTuple):
    """Describes how one tool differs between two lists."""

    name: str
    change: str
    """This is `added`, `removed` or `changed`."""
    effects: tuple[str, str] | None
    """The tool's old and new effect, such as ("read-only", "destructive"), or None if that did not change."""
    signs: dict[str, str]
    """The new signs of prompt injection. Each finding's code leads to the passage that shows it."""
    fields: list[FieldDiff]


def stored_lists(store: Store, hashes: Iterable[str], most_bytes: int = 2**32 - 1) -> dict[str, str | None]:
    """Return the stored JSON of each list of tools, by its hash.

    A list that was never stored is left out, and a list longer than `most_bytes` has the value None.
    """
    rows = store.rows(_LISTS, hashes=sorted(set(hashes)), most_bytes=most_bytes)
    return {row["tool_hash"]: row["text"] for row in rows}


def read_tools(text: str | None) -> Tools | None:
    """Parse a stored list of tools into a dict by name, or return None if it is missing or unreadable.

    A name that repeats is numbered, as in `search (2)`.
    """
    with suppress(ValueError, TypeError, RecursionError):
        tools: Tools = {}
        seen: Counter[str] = Counter()
        for tool in json.loads(text or ""):
            if isinstance(tool, dict):
                name = key = str(tool.get("name") or "(no name)")
                while key in tools:
                    seen[name] += 1
                    key = f"{name} ({seen[name] + 1})"
                tools[key] = tool
        return tools
    return None


def diff_tools(before: Tools | None, after: Tools | None) -> list[ToolDiff] | None:
    """Return a diff for each tool that was added, removed or changed, or None if a list is missing.

    Tools with a new sign of prompt injection come first, and then tools whose effect has changed.
    """
    if before is None or after is None:
        return None
    diffs = []
    for name in before | after:
        old, new = before.get(name, {}), after.get(name, {})
        if _json(before.get(name)) != _json(after.get(name)):
            change = "added" if name not in before else "removed" if name not in after else "changed"
            effects = (effect_of(old), effect_of(new))
            is_news = change == "changed" and effects[0] != effects[1]
            fields = [field for field in _fields((), old, new) if field.path != ("name",)]
            diffs.append(ToolDiff(name, change, effects if is_news else None, _new_signs(old, new), fields))
    return sorted(diffs, key=lambda diff: (not diff.signs, not diff.effects, diff.change, diff.name))


def effect_of(tool: dict[str, Any]) -> str:
    """Say what a call of the tool does, according to the tool's own annotations.

    The MCP specification assumes that a tool without annotations may be destructive.
    """
    hints = tool.get("annotations")
    hints = hints if isinstance(hints, dict) else {}
    if hints.get("readOnlyHint") is True:
        return "read-only"
    destructive = hints.get("destructiveHint")
    return (
        "destructive"
        if destructive is True
        else "additive"
        if destructive is False
        else "possibly destructive"
    )


def _fields(path: tuple[str, ...], old: Any, new: Any) -> Iterator[FieldDiff]:
    """Walk two JSON values side by side, and yield each field that differs."""
    sides = [side for side in (old, new) if side is not _ABSENT]
    # An object that was added or removed is reported as one field. The objects that hold the parameters and
    # the annotations are the exception, so that each parameter gets a line of its own.
    holds = path in (("annotations",), ("inputSchema",), ("inputSchema", "properties")) and all(sides)
    if all(isinstance(side, dict) for side in sides) and (len(sides) == 2 or holds) and len(path) < _DEEPEST:
        before: dict[str, Any] = {} if old is _ABSENT else old
        after: dict[str, Any] = {} if new is _ABSENT else new
        for key in sorted(before | after, key=lambda key: (key != "description", key)):
            yield from _fields((*path, key), before.get(key, _ABSENT), after.get(key, _ABSENT))
        return
    spell = str if all(isinstance(side, str) for side in sides) else _json
    was, now = (None if side is _ABSENT else spell(side) for side in (old, new))
    if was != now:
        yield FieldDiff(path, was, now)


def _new_signs(old: dict[str, Any], new: dict[str, Any]) -> dict[str, str]:
    """Return the signs of prompt injection in the sentences that only the new definition has.

    Comparing sentences keeps an old sign from hiding a new sign of the same kind. A sentence in which only
    digits changed is not new.
    """
    before, after = (
        {re.sub(r"\d+", "0", part): part for text in texts_of(tool) for part in _SENTENCE_END.split(text)}
        for tool in (old, new)
    )
    return dict(signs_in_all(sentence for key, sentence in after.items() if key not in before))


def _json(value: Any) -> str:
    """Write a value as JSON with sorted keys. Values are compared in this form, since in Python True == 1."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def shared_start(old: Iterable[str], new: Iterable[str]) -> int:
    """Count the words or characters that the two sequences have in common at their start."""
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
