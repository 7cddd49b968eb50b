"""JSON from strangers, within the limits. What comes out can always be encoded and stored again."""

import codecs
import json
import math
from typing import Any

import msgspec

from workers.probe import limits
from workers.probe.failure import Failure


def decode(data: bytes, findings: list[str]) -> Any:
    containers = data.count(b"{") + data.count(b"[")
    if containers + data.count(b",") > limits.PIECES:
        raise Failure("too_large", "too many JSON values")
    try:
        try:
            value = msgspec.json.decode(data)
        except (msgspec.DecodeError, ValueError):
            value = _decode_irregular(data)
            findings.append("irregular_json")
    except RecursionError:
        raise Failure("too_deep") from None
    if containers > limits.JSON_DEPTH:
        _refuse_deep(value)
    return value


def _decode_irregular(data: bytes) -> Any:
    """What some standard client still reads: a BOM, invalid UTF-8, lone surrogates, NaN, huge numbers."""
    try:
        value = json.loads(
            data.removeprefix(codecs.BOM_UTF8).decode(errors="replace"),
            parse_int=lambda digits: int(digits) if len(digits) < 19 else _finite(digits),
            parse_float=_finite,
            parse_constant=lambda _: None,
        )
    except ValueError:
        raise Failure("invalid_json") from None
    return msgspec.json.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _finite(digits: str) -> float | None:
    number = float(digits)
    return number if math.isfinite(number) else None


def _refuse_deep(value: Any) -> None:
    level = [value]
    for _ in range(limits.JSON_DEPTH + 1):
        level = [node for node in level if isinstance(node, dict | list)]
        if not level:
            return
        level = [child for node in level for child in (node.values() if isinstance(node, dict) else node)]
    raise Failure("too_deep")
