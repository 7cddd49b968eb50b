"""Checks a result against the tables in `fields.py`, to find which official clients would reject it.

Each rejection is returned as an `Objection`. Its detail may quote the server, so mask any secrets in the
detail before storing it.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from workers.probe.clients import fields
from workers.probe.clients.fields import OBJECT, Rule, must
from workers.probe.clients.official import CLIENTS, MODERN_CLIENTS, TYPESCRIPT_1, Clients, Objection
from workers.probe.clients.schemas import compile_fault

_FAULTS_READ = 20_000
"""At most this many invalid fields of one result are examined.

A hostile server may send far more, and other checks have to wait while they are examined.
"""


class _Node(NamedTuple):
    rule: Rule
    inside: dict[str, "_Node"]


class _Fault(NamedTuple):
    clients: Clients
    path: tuple[str | int, ...]
    words: str


def check_result(result: Any, method: str, modern: bool) -> list[Objection]:
    """Return the first reason for which each official MCP client would reject a JSON-RPC result.

    The tools inside a `tools/list` result are not examined here, but by `check_tools`.
    """
    return _first_for_each(_faults(result, _tree(method, modern), ()), "the result")


def check_tools(tools: list[Any], modern: bool, compiling: bool) -> list[Objection]:
    """Return the first reason for which each official MCP client would reject a list of tools.

    With `compiling`, this also finds output schemas that version 1 of the TypeScript client fails to compile.
    """
    tree = _tree("tool", modern)

    def faults() -> Iterator[_Fault]:
        for number, tool in enumerate(tools):
            given = tool if isinstance(tool, dict) else {}
            name = given.get("name")
            path = (f"tool {name}:" if isinstance(name, str) else f"tools[{number}]",)
            yield from _faults(tool, tree, path)
            schema = given.get("outputSchema")
            if compiling and not modern and isinstance(schema, dict) and (fault := compile_fault(schema)):
                yield _Fault(TYPESCRIPT_1, (*path, "outputSchema"), f"does not compile: {fault}")

    return _first_for_each(faults(), "")


def _first_for_each(faults: Iterator[_Fault], whole: str) -> list[Objection]:
    """Return an `Objection` for each invalid field that is the first one that some MCP client rejects.

    A client stops at its first error, so later ones are left out. `whole` is what the message calls the place
    when the fault is in the whole value and not in a field, such as "the result".
    """
    objections, left = [], CLIENTS
    for clients, path, words in islice(faults, _FAULTS_READ):
        if clients & left:
            left -= clients
            place = ".".join(map(str, path)).replace(":.", ": ", 1) or whole
            objections.append(Objection(clients, "invalid_result", f"{place} {words}"))
    return objections


@cache
def _tree(name: str, modern: bool) -> _Node:
    """Return the validation rules for one kind of result, such as "initialize", as a tree.

    `fields.py` lists the rules by dotted paths. The tree nests them as the result's fields are nested.
    """
    root = _Node(must(OBJECT, MODERN_CLIENTS if modern else CLIENTS), {})
    for path, rule in (fields.MODERN if modern else fields.HANDSHAKE).get(name, {}).items():
        *parents, key = path.split(".")
        node = root
        for parent in parents:
            node = node.inside[parent]
        node.inside[key] = _Node(rule._replace(clients=rule.clients & node.rule.clients), {})
    return root


def _faults(value: Any, node: _Node, path: tuple[str | int, ...]) -> Iterator[_Fault]:
    rule, inside = node
    if not rule.kind.fits(value):
        yield _misfit(value, rule, path)
    elif each := inside.get("*"):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if each.inside or not each.rule.kind.fits(item):
                yield from _faults(item, each, (*path, key))
    else:
        for key, inner in inside.items():
            if key not in value:
                if inner.rule.required:
                    yield _Fault(inner.rule.clients, (*path, key), "is missing")
            elif inner.inside or not inner.rule.kind.fits(value[key]):
                yield from _faults(value[key], inner, (*path, key))


def _misfit(value: Any, rule: Rule, path: tuple[str | int, ...]) -> _Fault:
    """Describe a field whose value has the wrong type, and say which MCP clients reject that value.

    Clients that accept the value anyway, such as those that allow null, are left out.
    """
    if value is None:
        return _Fault(rule.clients - rule.take_null, path, "is null")
    lenient = (clients for clients, takes in rule.kind.lenient if takes(value))
    return _Fault(rule.clients.difference(*lenient), path, f"is not {rule.kind.words}")
