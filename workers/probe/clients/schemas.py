"""Finds the faults in a tool's schemas that make official clients fail or drop the tool while listing tools.

No part of a schema is ever run, and the time taken grows only in proportion to the schema's size.
"""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from muster_core.catalog.access import HEADER_NAME

HEADER_KEYWORD = "x-mcp-header"

_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_COMPILED = {"properties", "patternProperties", "additionalProperties", "propertyNames", "items", "contains"}
_COMPILED |= {"allOf", "anyOf", "oneOf", "not"}
_APPLICATORS = _BY_NAME | _COMPILED | {"prefixItems", "if", "then", "else", "contentSchema"}
_APPLICATORS |= {"unevaluatedItems", "unevaluatedProperties"}

_TYPES = ("string", "number", "integer", "boolean", "null", "object", "array")
_KEYWORD_TYPES = {
    keyword: types
    for keywords, types in {
        "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf": (int, float),
        "minLength maxLength minItems maxItems minProperties maxProperties": (int, float),
        "pattern format $ref": (str,),
        "$id": (str, type(None)),
        "type": (str, list),
        "required enum allOf anyOf oneOf": (list,),
        "properties patternProperties": (dict,),
        "additionalProperties propertyNames contains not": (dict, bool),
        "items": (dict, list, bool),
        "uniqueItems nullable": (bool,),
    }.items()
    for keyword in keywords.split()
}
_BUNDLED = "http://json-schema.org/draft-07/schema"
# Python's patterns often have what JavaScript's Unicode mode refuses. The unnamed parts skip what it takes.
_PATTERN_PART = re.compile(
    r"\\[pPu]\{[\w=]*\}|\\[bBdDsSwWfnrtvcxuk0-9^$\\.*+?()[\]{}|/]|\{[0-9]+(?:,[0-9]*)?\}"
    r"|(?P<set>\[(?:\\.|[^\]\\])*\]?)|(?P<wrong>\\.|\(\?[^:=!<]|[\]{}])"
)
_SET_PART = re.compile(r"(?P<wrong>\\[dDsSwW]-[^\]]|\\[^-bdDsSwWfnrtvcxupP0^$\\.*+?()[\]{}|/])|\\.")


def compile_fault(root: dict[str, Any]) -> str | None:
    """Return why version 1 of the official TypeScript client could not compile this schema, or None.

    That client uses the Ajv library, which ignores definitions that nothing refers to.
    """
    waiting, seen = [root], {id(root)}
    while waiting:
        schema = waiting.pop()
        if fault := _keyword_fault(schema):
            return fault
        inner = [each for _, each in _inner(schema, _COMPILED)]
        if (reference := schema.get("$ref")) and reference not in ("#", "#/"):
            target = target_of(reference, root)
            named = not reference.startswith("#/") and (
                "$id" in root or reference.startswith(("#", _BUNDLED))
            )
            if target is None and not named:
                return "a $ref leads nowhere"
            inner.append(target)
        for each in inner:
            # Below an $id, references have another root.
            if isinstance(each, dict) and id(each) not in seen and "$id" not in each:
                seen.add(id(each))
                waiting.append(each)
    return None


def _keyword_fault(schema: dict[str, Any]) -> str | None:
    for keyword, value in schema.items():
        if keyword in _KEYWORD_TYPES and type(value) not in _KEYWORD_TYPES[keyword]:
            return f"{keyword} has a value of the wrong type"
    kind = schema.get("type") or []
    if not all(name in _TYPES for name in (kind if isinstance(kind, list) else [kind])):
        return "a type is none of JSON Schema's"
    if "nullable" in schema and not kind:
        return "nullable stands without a type"
    if schema.get("enum") == []:
        return "an enum is empty"
    if "id" in schema:
        return "id stands for $id"
    for part in _PATTERN_PART.finditer(schema.get("pattern", "")):
        if part["wrong"] or any(inner["wrong"] for inner in _SET_PART.finditer(part["set"] or "")):
            return "a pattern is not valid in JavaScript"
    return None


def header_fault(root: Any) -> str | None:
    """Return what is wrong with the `x-mcp-header` marks in an input schema, or None if nothing is.

    Such a mark asks the client to copy an argument into an HTTP header. Clients of MCP 2026-07-28 drop a tool
    whose marks are wrong.
    """
    waiting, names = [(root, True)], set()
    while waiting:
        schema, by_properties = waiting.pop()
        if not isinstance(schema, dict):
            continue
        waiting += [
            (each, by_properties and keyword == "properties")
            for keyword, each in _inner(schema, _APPLICATORS)
        ]
        if HEADER_KEYWORD not in schema:
            continue
        name = schema[HEADER_KEYWORD]
        if schema is root or not by_properties:
            return "it is not on a parameter that is reached through properties alone"
        if not (isinstance(name, str) and HEADER_NAME.fullmatch(name)):
            return "it is no header name"
        if schema.get("type") not in ("string", "integer", "boolean"):
            return "its parameter is no string, integer or boolean"
        if name.lower() in names:
            return "two parameters have the same one"
        names.add(name.lower())
    return None


def _inner(schema: dict[str, Any], keywords: set[str]) -> Iterator[tuple[str, Any]]:
    """Yield the schemas that are nested directly under any of these keywords, each with its keyword."""
    for keyword, value in schema.items():
        if keyword in keywords:
            named = keyword in _BY_NAME and isinstance(value, dict)
            for each in value.values() if named else value if isinstance(value, list) else [value]:
                yield keyword, each


def target_of(reference: Any, root: Any) -> Any:
    """Return the part of `root` that a `$ref` such as "#/$defs/item" points to, or None if there is none."""
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return None
    for part in unquote(reference).split("/")[1:]:
        key = part.replace("~1", "/").replace("~0", "~")
        if isinstance(root, dict):
            root = root.get(key)
        elif isinstance(root, list) and key.isdecimal() and len(key) < 9 and int(key) < len(root):
            root = root[int(key)]
        else:
            return None
    return root
