"""Decodes untrusted JSON within limits on its size and depth. The result can always be encoded and stored."""

import codecs
import json
import math
import re
from typing import Any

import msgspec

from workers.probe.steps import limits
from workers.probe.steps.failure import Failure

_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(data: bytes, irregular: list[str]) -> Any:
    """Decode JSON from a server, or raise `Failure` if it is invalid, too large or nested too deeply.

    Some flaws are tolerated, such as a byte order mark or NaN. Their names are appended to `irregular`.
    """
    containers = data.count(b"{") + data.count(b"[")
    if len(data) > limits.PIECES and containers + data.count(b",") > limits.PIECES:
        raise Failure("too_large", "too many JSON values")
    try:
        try:
            value = msgspec.json.decode(data)
        except (msgspec.DecodeError, ValueError):
            value = _decode_irregular(data, irregular)
    except RecursionError:
        raise Failure("too_deep") from None
    if containers > limits.JSON_DEPTH and depth_of(value) > limits.JSON_DEPTH:
        raise Failure("too_deep")
    return value


def _decode_irregular(data: bytes, irregular: list[str]) -> Any:
    """Decode JSON that is not strictly valid, but that some official client still reads.

    That covers a byte order mark, invalid UTF-8, half of a surrogate pair, NaN and huge numbers.
    """
    found = {"bom"} if data.startswith(codecs.BOM_UTF8) else set()
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("utf-8-sig", errors="replace")
        found.add("not_utf8")
    try:
        value = json.loads(
            text,
            parse_int=lambda digits: int(digits) if len(digits) < 19 else _finite(digits),
            parse_float=_finite,
            parse_constant=lambda _: found.add("nan"),
        )
    except ValueError:
        raise Failure("invalid_json") from None
    text = json.dumps(value, ensure_ascii=False)
    if _SURROGATE.search(text):
        found.add("lone_surrogate")
    irregular += sorted(found) or ["huge_number"]
    return msgspec.json.decode(text.encode(errors="replace"))


def _finite(digits: str) -> float | None:
    number = float(digits)
    return number if math.isfinite(number) else None


def depth_of(value: Any) -> int:
    """Return how many objects and arrays lie inside one another, at the deepest place."""
    depth, level = 0, [value]
    while level := [node for node in level if isinstance(node, dict | list)]:
        level = [child for node in level for child in (node.values() if isinstance(node, dict) else node)]
        depth += 1
    return depth
