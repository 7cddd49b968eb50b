"""Finds the traits of a tool that some app refuses, such as an array without `items`.

Any JSON is accepted, and the time taken grows only in proportion to its size.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Any

from muster_core.method.meta_schemas import DRAFT_7, DRAFT_2020, validator_of


class Trait(Enum):
    NAME_CHARACTERS = auto()
    NAME_START = auto()
    NAME_OVER_58 = auto()
    NAME_OVER_64 = auto()
    HUGE = auto()
    NOT_AN_OBJECT = auto()
    TOP_COMBINATOR = auto()
    PARAMETER_NAME = auto()
    PARAMETER_TYPE_LIST = auto()
    NOT_DRAFT_7 = auto()
    NOT_DRAFT_2020 = auto()
    TUPLE = auto()
    NO_ITEMS = auto()
    INLINE_NO_ITEMS = auto()
    TYPE_LIST = auto()
    ENUM_NOT_TEXT = auto()
    ENUM_EMPTY_TEXT = auto()
    UNDEFINED_REQUIRED = auto()
    STRAY_PROPERTIES = auto()
    UNICODE_CLASS = auto()
    CROWDED_REF = auto()
    REF_LOOP = auto()
    OVER_128_TOOLS = auto()
    OVER_512_TOOLS = auto()


_HUGE_TOKENS = 6000
"""ChatGPT's limit of 5,000 tokens, with a margin for the error of our estimate."""
_NAME = re.compile(r"[A-Za-z0-9_-]+")
_PARAMETER_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_COMBINATORS = ("oneOf", "anyOf", "allOf")
_DEFINITIONS = ("$defs", "definitions")
_BY_NAME = {"properties", "patternProperties", "dependencies", "dependentSchemas", *_DEFINITIONS}
_INLINE = {"properties", "patternProperties", "dependencies", "additionalProperties", "items", "contains"}
_INLINE |= {*_COMBINATORS, "not", "if", "then", "else"}
"""The keywords below which VS Code looks."""
_NESTING = _BY_NAME | _INLINE | {"prefixItems", "additionalItems", "propertyNames"}
_BESIDE_REF = {"$ref", "description", "default", "$schema", *_DEFINITIONS}

_Path = tuple["_Path", str, str | int | None] | None
"""A place in a schema: its parent's place, a keyword, and the name or index below that keyword."""


def traits_of_list(count: int) -> list[Trait]:
    limits = {Trait.OVER_128_TOOLS: 128, Trait.OVER_512_TOOLS: 512}
    return [trait for trait, most in limits.items() if count > most]


def traits_of(tool: dict[str, Any], tokens: int) -> dict[Trait, str]:
    """Return a tool's traits, each with one place where it shows, such as `inputSchema/properties/tags`."""
    found = dict.fromkeys(_of_name(str(tool.get("name", ""))), "")
    if tokens > _HUGE_TOKENS:
        found[Trait.HUGE] = f"about {tokens:,} tokens"
    schema = tool.get("inputSchema")
    if not isinstance(schema, dict) or schema.get("type") != "object":
        found[Trait.NOT_AN_OBJECT] = "inputSchema"
    if isinstance(schema, dict):
        for trait, path in chain(_of_root(schema), _of_nodes(schema)):
            if trait not in found:
                found[trait] = _spelled(path)
    if Trait.TUPLE in found:
        found.pop(Trait.NOT_DRAFT_2020, None)  # The tuple is the more exact way to say it.
    return found


def _of_name(name: str) -> Iterator[Trait]:
    if not _NAME.fullmatch(name):
        yield Trait.NAME_CHARACTERS
    if name[:1] in tuple("0123456789-."):
        yield Trait.NAME_START
    if len(name) > 58:
        yield Trait.NAME_OVER_58
    if len(name) > 64:
        yield Trait.NAME_OVER_64


def _of_root(root: dict[str, Any]) -> Iterator[tuple[Trait, _Path]]:
    for keyword in _COMBINATORS:
        if keyword in root:
            yield Trait.TOP_COMBINATOR, (None, keyword, None)
    for name, parameter in _members(root, "properties").items():
        if not _PARAMETER_NAME.fullmatch(name):
            yield Trait.PARAMETER_NAME, (None, "properties", name)
        if isinstance(parameter, dict) and isinstance(parameter.get("type"), list):
            yield Trait.PARAMETER_TYPE_LIST, (None, "properties", name)
    for trait, dialect in ((Trait.NOT_DRAFT_7, DRAFT_7), (Trait.NOT_DRAFT_2020, DRAFT_2020)):
        if not validator_of(dialect).is_valid(root):
            yield trait, None


def _of_nodes(root: dict[str, Any]) -> Iterator[tuple[Trait, _Path]]:
    """Yield the traits of a schema and of every schema inside it."""
    has_references = False
    waiting: list[tuple[dict[str, Any], _Path, bool]] = [(root, None, True)]
    for schema, path, inline in waiting:
        has_references = has_references or "$ref" in schema
        for trait in chain(_of_structure(schema, inline), _of_values(schema)):
            yield trait, path
        for keyword, value in schema.items():
            if keyword in _NESTING:
                for key, inner in _below(keyword, value):
                    if isinstance(inner, dict) and inner:
                        waiting.append((inner, (path, keyword, key), inline and keyword in _INLINE))
    if has_references and _has_required_loop(root):
        yield Trait.REF_LOOP, None


def _of_structure(schema: dict[str, Any], inline: bool) -> Iterator[Trait]:
    kind = schema.get("type")
    if kind == "array":
        if schema.get("items") in (None, False):
            yield Trait.NO_ITEMS
            if inline:
                yield Trait.INLINE_NO_ITEMS
    elif kind == "object":
        if "required" in schema and not _required(schema) <= _members(schema, "properties").keys():
            yield Trait.UNDEFINED_REQUIRED
    elif isinstance(kind, list):
        yield Trait.TYPE_LIST
    if "properties" in schema and kind != "object" and isinstance(kind, str) and schema["properties"]:
        yield Trait.STRAY_PROPERTIES
    if "items" in schema and isinstance(schema["items"], list):
        yield Trait.TUPLE


def _of_values(schema: dict[str, Any]) -> Iterator[Trait]:
    if "enum" in schema and isinstance(values := schema["enum"], list):
        if any(isinstance(value, int | float) for value in values):
            yield Trait.ENUM_NOT_TEXT
        if "" in values:
            yield Trait.ENUM_EMPTY_TEXT
    if "pattern" in schema and isinstance(pattern := schema["pattern"], str):
        escapes = pattern.replace("\\\\", "")
        if "\\p{" in escapes or "\\P{" in escapes:
            yield Trait.UNICODE_CLASS
    if "$ref" in schema and not schema.keys() <= _BESIDE_REF:
        yield Trait.CROWDED_REF


def _has_required_loop(root: dict[str, Any]) -> bool:
    """Return whether the schema, or one of its definitions, leads back to itself through required fields."""
    named = {
        f"#/{place}/{name}": one for place in _DEFINITIONS for name, one in _members(root, place).items()
    }
    needs = {name: set(_required_references(schema)) for name, schema in {"#": root, **named}.items()}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError:
        return True
    return False


def _required_references(start: Any) -> Iterator[str]:
    """Yield each `$ref` that is reached without passing a field that is optional, or that may be null."""
    waiting = [start]
    for schema in waiting:
        if not isinstance(schema, dict):
            continue
        choices = [choice for keyword in _COMBINATORS for _, choice in _below(keyword, schema.get(keyword))]
        if any(map(_may_be_null, (schema, *choices))):
            continue
        if isinstance(schema.get("$ref"), str):
            yield schema["$ref"]
        waiting += choices
        waiting += map(_members(schema, "properties").get, _required(schema))
        if schema.get("minItems"):
            waiting.append(schema.get("items"))


def _may_be_null(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    kind = schema.get("type")
    return "null" in (kind if isinstance(kind, list) else [kind]) or schema.get("nullable") is True


def _below(keyword: str, value: Any) -> Iterator[tuple[str | int | None, Any]]:
    """Return the values that a keyword holds, each with its name or index if it has one."""
    if isinstance(value, list):
        return enumerate(value)
    return iter(value.items() if keyword in _BY_NAME and isinstance(value, dict) else [(None, value)])


def _members(schema: dict[str, Any], keyword: str) -> dict[str, Any]:
    value = schema.get(keyword)
    return value if isinstance(value, dict) else {}


def _required(schema: dict[str, Any]) -> set[str]:
    names = schema.get("required")
    return {name for name in names if isinstance(name, str)} if isinstance(names, list) else set()


def _spelled(path: _Path) -> str:
    parts = []
    while path:
        path, keyword, key = path
        parts.append(keyword if key is None else f"{keyword}/{key}")
    return "/".join(["inputSchema", *reversed(parts)])
