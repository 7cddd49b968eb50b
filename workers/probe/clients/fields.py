"""Lists what each official MCP client demands of each field in a server's JSON-RPC result.

The tables map a field's path to a rule, and `*` in a path stands for every item or value. An optional field
may also be null for the Python clients, but not for the TypeScript clients. A client that ignores a field
also ignores everything inside that field.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from workers.probe.clients.official import (
    CLIENTS,
    NOBODY,
    PYTHON,
    PYTHON_1,
    PYTHON_2,
    TYPESCRIPT,
    TYPESCRIPT_1,
    TYPESCRIPT_2,
    Clients,
)
from workers.probe.clients.versions import KNOWN


class Kind(NamedTuple):
    """Describes a type of JSON value that MCP clients expect in a field, such as a string.

    `words` names the type in an error message, and `fits` tests whether a value has the type.
    """

    words: str
    fits: Callable[[Any], bool]
    lenient: tuple[tuple[Clients, Callable[[Any], bool]], ...] = ()
    """The MCP clients that also accept some values of another type, such as "yes" for true.

    Each entry pairs a set of clients with a test for the further values that they accept.
    """


class Rule(NamedTuple):
    """Says which `clients` check a field, what `kind` of value they expect, and which of them accept null."""

    kind: Kind
    clients: Clients
    required: bool
    take_null: Clients = NOBODY


Rules = dict[str, Rule]


def must(kind: Kind, clients: Clients = CLIENTS) -> Rule:
    """Return the rule for a field that these clients require."""
    return Rule(kind, clients, required=True)


def may(kind: Kind, clients: Clients = CLIENTS, take_null: Clients = PYTHON) -> Rule:
    """Return the rule for an optional field, whose value these clients check if it is present."""
    return Rule(kind, clients, required=False, take_null=take_null)


def _is(*types: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in types


def _one_of(*values: str) -> Kind:
    return Kind(" or ".join(f'"{value}"' for value in values), values.__contains__)


def _under(path: str, rules: Rules) -> Rules:
    """Return the rules for a nested object, with `path` put before the name of each field.

    For example, under "serverInfo" the rule for "name" becomes the rule for "serverInfo.name".
    """
    return {f"{path}.{inner}": rule for inner, rule in rules.items()}


def _reads_as_flag(value: Any) -> bool:
    """Return whether the Python clients would convert the value to a boolean, as they do with "yes" and 1."""
    words = ("0", "1", "f", "t", "n", "y", "no", "yes", "off", "on", "false", "true")
    return value.lower() in words if isinstance(value, str) else value in (0, 1)


def _is_count(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 2**53 and value % 1 == 0


def _reads_as_count(value: Any) -> bool:
    """Return whether the Python clients would accept the value as a count, as they do with "5"."""
    if isinstance(value, str):
        return bool(re.fullmatch(r"\+?[0-9]+(\.0+)?", value.strip()))
    return isinstance(value, int | float) and (value < 0 or value % 1 == 0)


TEXT = Kind("a string", _is(str))
LIST = Kind("an array", _is(list))
OBJECT = Kind("an object", _is(dict))
SETTINGS = OBJECT._replace(lenient=((TYPESCRIPT_1, _is(list)),))
SCHEMA = OBJECT._replace(lenient=((TYPESCRIPT_1, _is(list)), (PYTHON_2, _reads_as_flag)))
FLAG = Kind("true or false", _is(bool), ((PYTHON, _reads_as_flag),))
COUNT = Kind("a whole number of 0 or more", _is_count, ((PYTHON, _reads_as_count),))
TOKEN = Kind("a string or an integer", _is(str, int))
SCOPE = _one_of("public", "private")
COMPLETE = _one_of("complete")._replace(lenient=((PYTHON, _is(str)),))
REVISION = Kind(
    "a revision of the handshake that the client knows",
    tuple(KNOWN - {"2024-10-07"}).__contains__,
    ((TYPESCRIPT, lambda value: value == "2024-10-07"),),
)
_NOT_PYTHON_1 = CLIENTS - PYTHON_1

_RESULT = {"_meta": may(OBJECT)}
_OLDER_RESULT = _RESULT | {"_meta.progressToken": may(TOKEN, TYPESCRIPT)}
_NAMED = {
    "name": must(TEXT),
    "title": may(TEXT),
    "icons": may(LIST),
    "icons.*": must(OBJECT),
    "icons.*.src": must(TEXT),
    "icons.*.mimeType": may(TEXT),
    "icons.*.sizes": may(LIST),
    "icons.*.sizes.*": must(TEXT),
    "icons.*.theme": may(_one_of("light", "dark"), _NOT_PYTHON_1),
}
_CAPABILITIES = {
    "tools": may(OBJECT),
    "tools.listChanged": may(FLAG),
    "prompts": may(OBJECT),
    "prompts.listChanged": may(FLAG),
    "resources": may(OBJECT),
    "resources.listChanged": may(FLAG),
    "resources.subscribe": may(FLAG),
    "logging": may(SETTINGS),
    "completions": may(SETTINGS),
    "experimental": may(OBJECT),
    "experimental.*": must(SETTINGS),
    "extensions": may(OBJECT, _NOT_PYTHON_1),
    "extensions.*": must(SETTINGS),
    "tasks": may(OBJECT),
    "tasks.list": may(SETTINGS),
    "tasks.cancel": may(SETTINGS),
    "tasks.requests": may(OBJECT),
    "tasks.requests.tools": may(OBJECT),
    "tasks.requests.tools.call": may(SETTINGS),
}
_GREETING = {"capabilities": must(OBJECT), **_under("capabilities", _CAPABILITIES), "instructions": may(TEXT)}
_PAGE = {"tools": must(LIST), "nextCursor": may(TEXT)}
_TOOL = _NAMED | {
    "description": may(TEXT),
    "inputSchema": must(OBJECT),
    "outputSchema": may(OBJECT),
    "annotations": may(OBJECT),
    "annotations.title": may(TEXT),
    "annotations.readOnlyHint": may(FLAG),
    "annotations.destructiveHint": may(FLAG),
    "annotations.idempotentHint": may(FLAG),
    "annotations.openWorldHint": may(FLAG),
    "execution": may(OBJECT),
    "execution.taskSupport": may(_one_of("forbidden", "optional", "required")),
    "_meta": may(OBJECT),
}
_OLDER_SCHEMA = {
    "type": must(_one_of("object"), _NOT_PYTHON_1),
    "$schema": may(TEXT, PYTHON_2),
    "properties": may(OBJECT, _NOT_PYTHON_1),
    "properties.*": must(SCHEMA, _NOT_PYTHON_1 - TYPESCRIPT_2),
    "required": may(LIST, _NOT_PYTHON_1),
    "required.*": must(TEXT),
}

HANDSHAKE: dict[str, Rules] = {
    "initialize": {
        "protocolVersion": must(REVISION),
        "serverInfo": must(OBJECT),
        **_under("serverInfo", _NAMED),
        "serverInfo.version": must(TEXT),
        "serverInfo.description": may(TEXT, _NOT_PYTHON_1),
        "serverInfo.websiteUrl": may(TEXT),
        **_GREETING,
        **_OLDER_RESULT,
    },
    "tools/list": _PAGE | _OLDER_RESULT,
    "tool": _TOOL | _under("inputSchema", _OLDER_SCHEMA) | _under("outputSchema", _OLDER_SCHEMA),
}
MODERN: dict[str, Rules] = {
    "server/discover": {
        "supportedVersions": must(LIST),
        "supportedVersions.*": must(TEXT),
        **_GREETING,
        "capabilities.tasks": may(OBJECT, PYTHON_2),
        "resultType": may(TEXT, PYTHON_2, take_null=NOBODY),
        "ttlMs": may(COUNT, PYTHON_2, take_null=NOBODY),
        "cacheScope": may(SCOPE, PYTHON_2, take_null=NOBODY),
        **_RESULT,
    },
    "tools/list": {
        **_PAGE,
        "resultType": must(COMPLETE),
        "ttlMs": must(COUNT),
        "cacheScope": must(SCOPE),
        **_RESULT,
    },
    "tool": {
        **_TOOL,
        "inputSchema.type": must(_one_of("object")),
        "inputSchema.$schema": may(TEXT),
        "outputSchema.$schema": may(TEXT),
        "execution": may(OBJECT, PYTHON_2),
    },
}
