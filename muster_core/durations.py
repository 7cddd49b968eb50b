"""Reads lengths of time as people write them, such as `30s` or `1h 30m`, and writes them back."""

import re
from datetime import timedelta

from muster_core.errors import BadInput
from muster_core.text import counted

_UNITS = {
    timedelta(weeks=1): ("w", "wk", "week"),
    timedelta(days=1): ("d", "day"),
    timedelta(hours=1): ("h", "hr", "hour"),
    timedelta(minutes=1): ("m", "min", "minute"),
    timedelta(seconds=1): ("s", "sec", "second"),
    timedelta(milliseconds=1): ("ms", "msec", "millisecond"),
}
"""The names of each unit, from its symbol to its full word."""
_BY_NAME = {
    spelling: unit
    for unit, (symbol, *words) in _UNITS.items()
    for spelling in (symbol, *words, *(f"{word}s" for word in words))
}
# A decimal comma has at most two digits after it, because "1,500" may mean fifteen hundred.
_PART = re.compile(r"([0-9]{1,8}(?:\.[0-9]{1,9}|,[0-9]{1,2})?|\.[0-9]{1,9})\s*([a-z]+)\s*")
_LONGEST = timedelta(days=3650)


def parse_duration(text: str) -> timedelta:
    """Return the length of time that `text` gives, such as `800ms`, `1.5s`, `5 minutes` or `1h30m`.

    Raises `BadInput` for anything else, including zero and a number without a unit. The error does not quote
    the text, which may come from a cell that holds a secret.
    """
    text = text.strip().lower()
    parts = [(number, _BY_NAME.get(name)) for number, name in _PART.findall(text[:100])]
    units = {unit for _, unit in parts if unit}
    if not parts or len(units) < len(parts) or _PART.sub("", text[:100]) or text[100:]:
        raise BadInput("write a number with its unit, such as 800ms, 30s, 5m, 1h or 2d")
    total = sum((float(number.replace(",", ".")) * unit for number, unit in parts if unit), timedelta())
    if not min(_UNITS) <= total <= _LONGEST:
        raise BadInput("give a time between one millisecond and ten years")
    return total


def in_words(seconds: float) -> str:
    """Write a length of time for a sentence, as in "30 seconds" or "1 hour 30 minutes"."""
    return " ".join(counted(count, names[-1]) for count, names in _split(seconds))


def in_short(seconds: float) -> str:
    """Write a length of time for a list or a flag, as in `30s` or `1h30m`."""
    return "".join(f"{count}{names[0]}" for count, names in _split(seconds))


def _split(seconds: float) -> list[tuple[int, tuple[str, ...]]]:
    """Split a length of time into whole days, hours and smaller units, leaving out those that are zero."""
    parts, left = [], timedelta(milliseconds=round(seconds * 1000))
    for unit, names in [*_UNITS.items()][1:]:
        count, left = divmod(left, unit)
        if count:
            parts.append((count, names))
    return parts or [(0, _UNITS[timedelta(seconds=1)])]
