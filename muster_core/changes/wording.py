"""Quotes values and changed text for the sentences about a change of tools."""

import json
import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any

from muster_core.changes.effort import Effort

LONGEST_QUOTE = 200
_MOST_WORDS = 1000
_MOST_LISTED = 5
_WORD = re.compile(r"(?s) ?\w+|.")


def as_json(value: Any) -> str:
    """Write a value as JSON with sorted keys. Values are compared in this form, since in Python True == 1."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def cut(text: str, length: int = LONGEST_QUOTE) -> str:
    """Shorten a text to `length`, and escape any lone surrogate, which could not be sent as UTF-8."""
    return (text if len(text) <= length else text[:length] + "…").encode(errors="backslashreplace").decode()


def listed(words: Iterable[str]) -> str:
    """Join the first few words as in "a, b or c", and say how many others there are."""
    every = list(words)
    shown = [cut(word, 60) for word in every[:_MOST_LISTED]]
    if len(every) > _MOST_LISTED:
        shown.append(f"{len(every) - _MOST_LISTED:,} more")
    return " or ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def shared_start(old: Iterable[str], new: Iterable[str]) -> int:
    """Count the words or characters that the two sequences have in common at their start."""
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))


def word_runs(before: str, after: str, effort: Effort | None = None) -> list[tuple[str, str]]:
    """Split two texts into pairs of (old words, new words), whose parts are equal where nothing changed."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    start = shared_start(old, new)
    end = shared_start(reversed(old[start:]), reversed(new[start:]))
    went, came = old[start : len(old) - end], new[start : len(new) - end]
    runs = [(went, came)]
    # Matching takes quadratic time, so a long change stays one pair.
    steps = len(went) * len(came) // 10
    if max(len(went), len(came)) <= _MOST_WORDS and (effort is None or steps <= effort.left):
        if effort:
            effort.spend(steps)
        runs = [(went[a:b], came[c:d]) for _, a, b, c, d in SequenceMatcher(None, went, came).get_opcodes()]
    runs = [(old[:start],) * 2, *runs, (old[len(old) - end :],) * 2]
    return [("".join(was), "".join(now)) for was, now in runs if was or now]


def rewording(before: str, after: str, effort: Effort) -> str:
    """Say how a text changed, as in `lost "a draft" and gained "a mail"`."""
    runs = [run for run in word_runs(before, after, effort) if run[0] != run[1]]
    went, came = (" … ".join(filter(None, (run[side].strip() for run in runs))) for side in (0, 1))
    parts = [f'{verb} "{cut(text)}"' for verb, text in (("lost", went), ("gained", came)) if text]
    return " and ".join(parts) or "changed only in its spacing"
