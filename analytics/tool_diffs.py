"""Sets two stored lists of a server's tools side by side, for both the site and the webhook.

`muster_core.changes` says what each change means. This module adds the old and the new value of each field.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from muster_core.changes.schemas import LEVELS, Level
from muster_core.changes.tools import ToolChange, by_name, compare_tools, new_signs
from muster_core.changes.tools import Tools as Tools
from muster_core.changes.tools import effect_of as effect_of
from muster_core.changes.wording import as_json, word_runs
from muster_core.store.client import Store

_LISTS = """
SELECT tool_hash, if(length(tools) <= {most_bytes:UInt32}, tools, NULL) AS text
FROM raw_tool_lists WHERE tool_hash IN {hashes:Array(String)} LIMIT 1 BY tool_hash
"""
_ABSENT: Any = object()
_DEEPEST = 8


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
        return word_runs(self.old or "", self.new or "")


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
    changes: list[ToolChange]
    """What the differences mean for the tool's callers, with the most serious change first."""

    @property
    def level(self) -> Level:
        return self.changes[0].level


def stored_lists(store: Store, hashes: Iterable[str], most_bytes: int = 2**32 - 1) -> dict[str, str | None]:
    """Return the stored JSON of each list of tools, by its hash.

    A list that was never stored is left out, and a list longer than `most_bytes` has the value None.
    """
    rows = store.rows(_LISTS, hashes=sorted(set(hashes)), most_bytes=most_bytes)
    return {row["tool_hash"]: row["text"] for row in rows}


def read_tools(text: str | None) -> Tools | None:
    """Parse a stored list of tools into a dict by name, or return None if it is missing or unreadable."""
    with suppress(ValueError, TypeError, RecursionError):
        return by_name(json.loads(text or ""))
    return None


def diff_tools(before: Tools | None, after: Tools | None) -> list[ToolDiff] | None:
    """Return a diff for each tool that was added, removed or changed, or None if a list is missing.

    Tools with a new sign of prompt injection come first, and the others follow from breaking to harmless.
    """
    if before is None or after is None:
        return None
    changes = defaultdict(list)
    for each in compare_tools(before, after):
        changes[each.tool].append(each)
    diffs = []
    for name, said in changes.items():
        old, new = before.get(name, {}), after.get(name, {})
        change = "added" if name not in before else "removed" if name not in after else "changed"
        effects = (effect_of(old), effect_of(new))
        is_news = change == "changed" and effects[0] != effects[1]
        fields = [field for field in _fields((), old, new) if field.path != ("name",)]
        diffs.append(ToolDiff(name, change, effects if is_news else None, new_signs(old, new), fields, said))
    return sorted(diffs, key=lambda diff: (not diff.signs, LEVELS.index(diff.level), diff.change, diff.name))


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
    spell = str if all(isinstance(side, str) for side in sides) else as_json
    was, now = (None if side is _ABSENT else spell(side) for side in (old, new))
    if was != now:
        yield FieldDiff(path, was, now)
