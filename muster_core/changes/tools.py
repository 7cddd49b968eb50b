"""Compares two lists of tools, and gives a plain sentence and a level for each change.

A change is `breaking` if a call that worked before may now fail or be misread. It is a `warning` if a person
should look at it, which includes every change that Muster cannot judge. Any other change is `harmless`.
The sentences quote the server, so they must be escaped where they are shown.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from muster_core.changes.effort import Effort
from muster_core.changes.schemas import CANNOT_TELL, LEVELS, Level, compare_schemas
from muster_core.changes.wording import as_json, cut, rewording
from muster_core.method.signs import signs_in_all, texts_of

Tool = dict[str, Any]
Tools = dict[str, Tool]

_STEPS_FOR_A_LIST = 300_000
_STEPS_FOR_A_SCHEMA = 100_000
_EFFECTS = ("read-only", "additive", "possibly destructive", "destructive")
_JUDGED = ("name", "description", "title", "inputSchema", "outputSchema")
_ONLY_DESCRIBE = ("annotations", "icons", "_meta", "execution")
_DESTROYS = re.compile(
    r"(?i)(?:permanently |irreversibly )?"
    r"(?:delete|remove|drop|destroy|erase|purge|wipe|truncate|terminate|kill|reset|revoke|overwrite)s?\b"
)
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_DIGITS = re.compile(r"\d+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


class ToolChange(msgspec.Struct, frozen=True):
    """Describes one change to one tool."""

    level: Level
    tool: str
    text: str


def by_name(definitions: Iterable[Any]) -> Tools:
    """Return the tools by name. A name that repeats is numbered, as in `search (2)`."""
    tools: Tools = {}
    seen: Counter[str] = Counter()
    for tool in definitions:
        if isinstance(tool, dict):
            name = key = str(tool.get("name") or "(no name)")
            while key in tools:
                seen[name] += 1
                key = f"{name} ({seen[name] + 1})"
            tools[key] = tool
    return tools


def compare_tools(before: Tools, after: Tools) -> list[ToolChange]:
    """Return every change from one list of tools to the other, with the breaking changes first."""
    efforts = Effort(_STEPS_FOR_A_LIST), Effort(_STEPS_FOR_A_LIST)
    added = {_likeness(after[name]): name for name in sorted(after.keys() - before.keys())}
    changes = []
    for name in sorted(before | after):
        old, new, shown = before.get(name), after.get(name), cut(name)
        said: list[tuple[Level, str]] = []
        if new is None:
            heir = added.get(likeness) if (likeness := _likeness(before[name])) else None
            renamed = f", and seems to have been renamed to {cut(heir)}" if heir else ""
            said.append(("breaking", f"The tool {shown} was removed{renamed}."))
        elif old is None or as_json(old) != as_json(new):
            for passage in new_signs(old or {}, new).values():
                quoted = cut(passage.removesuffix("."))
                said.append(
                    ("warning", f'The tool {shown} has a new possible sign of injection: "{quoted}".')
                )
            said += [_added(shown, new)] if old is None else _altered(shown, old, new, *efforts)
        changes += [ToolChange(level, name, text) for level, text in said]
    return sorted(changes, key=lambda change: LEVELS.index(change.level))


def effect_of(tool: Tool) -> str:
    """Say what a call of the tool does, according to the tool's own annotations.

    The MCP specification assumes that a tool without annotations may be destructive.
    """
    if _member(tool, "annotations", "readOnlyHint") is True:
        return "read-only"
    destructive = _member(tool, "annotations", "destructiveHint")
    if isinstance(destructive, bool):
        return "destructive" if destructive else "additive"
    return "possibly destructive"


def new_signs(old: Tool, new: Tool) -> dict[str, str]:
    """Return the signs of prompt injection that the new definition has and the old one lacked.

    The new sentences are also read alone, so that an old sign cannot hide a new sign of the same kind. A
    sentence in which only digits changed is not new.
    """
    signs = dict(signs_in_all(texts_of(new)))
    repeated = signs.keys() & dict(signs_in_all(texts_of(old))) if signs else set()
    if not repeated:
        return signs
    known = {_DIGITS.sub("0", part) for text in texts_of(old) for part in _SENTENCE_END.split(text)}
    fresh = (
        " ".join(part for part in _SENTENCE_END.split(text) if _DIGITS.sub("0", part) not in known)
        for text in texts_of(new)
    )
    kept = {code: passage for code, passage in signs.items() if code not in repeated}
    return kept | {code: passage for code, passage in signs_in_all(fresh) if code in repeated}


def _member(tool: Tool, group: str, name: str) -> Any:
    members = tool.get(group)
    return members.get(name) if isinstance(members, dict) else None


def _likeness(tool: Tool) -> str:
    """Return what a tool keeps when it is only renamed, or nothing if it has no description to go by."""
    return as_json([tool["description"], tool.get("inputSchema")]) if tool.get("description") else ""


def _added(name: str, tool: Tool) -> tuple[Level, str]:
    effect = effect_of(tool)
    # Most tools have no annotations, so such a tool gets a warning only if something else speaks against it.
    suspect = _member(tool, "annotations", "readOnlyHint") is False or any(
        map(_DESTROYS.match, [*_NAME_WORD.findall(name), str(tool.get("description", "")).lstrip()])
    )
    if effect == "destructive" or (effect == "possibly destructive" and suspect):
        return "warning", f"The tool {name} was added, and is {effect}."
    return "harmless", f"The tool {name} was added."


def _altered(
    name: str, old: Tool, new: Tool, effort: Effort, for_words: Effort
) -> Iterator[tuple[Level, str]]:
    explained = set(_JUDGED)
    if (was := effect_of(old)) != (now := effect_of(new)):
        explained.add("annotations")
        riskier = _EFFECTS.index(now) > _EFFECTS.index(was)
        yield "warning" if riskier else "harmless", f"The tool {name} was {was}, and is now {now}."
    was, now = (_member(tool, "execution", "taskSupport") or "forbidden" for tool in (old, new))
    if was != now and now in ("required", "forbidden"):
        explained.add("execution")
        yield (
            "breaking",
            f"The tool {name} {'must now' if now == 'required' else 'can no longer'} be called as a task.",
        )
    for key in sorted(old | new):
        if key in old and key in new and as_json(old[key]) == as_json(new[key]):
            continue
        if key in ("description", "title"):
            words = rewording(str(old.get(key) or ""), str(new.get(key) or ""), for_words)
            yield "harmless", f"The {key} of {name} {words}."
        elif key in ("inputSchema", "outputSchema"):
            yield from _schema(name, old.get(key), new.get(key), effort, output=key == "outputSchema")
        elif key not in explained:
            changed = f'The field "{cut(key, 60)}" of {name} changed.'
            yield ("harmless", changed) if key in _ONLY_DESCRIBE else ("warning", f"{changed} {CANNOT_TELL}.")


def _schema(name: str, old: Any, new: Any, effort: Effort, *, output: bool) -> Iterator[tuple[Level, str]]:
    side, member = ("output", "Output field") if output else ("input", "Parameter")
    if output and (old is None) != (new is None):
        had = old is not None
        yield (
            "breaking" if had else "harmless",
            f"The tool {name} {'no longer' if had else 'now'} has an output schema.",
        )
        return
    # Each schema has steps in proportion to its size, so a hostile one cannot leave the others without any.
    spare = min(effort.left, _STEPS_FOR_A_SCHEMA)
    share = Effort(spare + (len(as_json(old)) + len(as_json(new))) // 2)
    facts = compare_schemas(old, new, share, output=output)
    effort.spend(max(0, spare - share.left))
    for fact in facts:
        subject = f"{member} {cut(fact.path.removeprefix('.'))}" if fact.path else f"The {side}"
        yield fact.level, f"{subject} of {name} {fact.words}."
    if not facts:
        yield "harmless", f"The {side} schema of {name} is written differently, but allows the same values."
