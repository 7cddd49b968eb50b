"""Checks whether a tool's schema is valid JSON Schema.

Only the bundled meta-schemas are run. The server's own patterns are never run, and no `$ref` is fetched.
"""

from collections.abc import Iterator
from typing import Any

import jsonschema_rs
import msgspec

from muster_core.method.meta_schemas import DIALECTS, DRAFT_2020, validator_of
from workers.probe.clients.schemas import target_of
from workers.probe.reading.json_text import depth_of

_DATA_KEYWORDS = {"const", "default", "enum", "example", "examples"}
_NAMED_SCHEMAS = {"$defs", "definitions", "dependentSchemas", "patternProperties", "properties"}
_EXPLAINED_BYTES = 500_000


def schema_fault(schema: dict[str, Any], explain: bool) -> str | None:
    """Return what is wrong with a schema, as words to append to its name, such as " is not valid".

    Return None if the schema is valid, or is in a dialect of JSON Schema that we do not know.
    """
    named = schema.get("$schema")
    dialect = named.rstrip("#").partition("://")[2] if isinstance(named, str) else DRAFT_2020
    if dialect not in DIALECTS:
        return None
    validator = validator_of(dialect)
    if not validator.is_valid(schema):
        # An error holds a copy of the schema for each level, which a hostile one turns into gigabytes.
        if explain and len(msgspec.json.encode(schema)) * depth_of(schema) <= _EXPLAINED_BYTES:
            try:
                validator.validate(schema)
            except jsonschema_rs.ValidationError as error:
                return "".join(f"/{part}" for part in error.instance_path) + f": {error.message}"
        return " is not valid"
    for reference in _references(schema):
        if target_of(reference, schema) is None:
            return f": nothing is at $ref {reference}"
    return None


def _references(schema: dict[str, Any]) -> Iterator[str]:
    """Yield each `$ref` that points into the schema itself.

    References below a nested `$id` are skipped, because they are relative to another root.
    """
    waiting: list[Any] = [schema]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += node
        elif isinstance(node, dict) and (node is schema or "$id" not in node):
            for keyword, value in node.items():
                if keyword == "$ref" and isinstance(value, str) and value.startswith("#/"):
                    yield value
                elif keyword in _NAMED_SCHEMAS and isinstance(value, dict):
                    waiting += value.values()
                elif keyword not in _DATA_KEYWORDS:
                    waiting.append(value)
