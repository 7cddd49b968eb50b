"""Checks a result against the tables in `fields.py`, to find which official clients would reject it.

The detail of an objection may quote the server, so mask it before storing it.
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
"""At most this many faults are examined.

A hostile list may hold far more, and other checks wait meanwhile.
"""


class _Node(NamedTuple):
    rule: Rule
    inside: dict[str, "_Node"]


class _Fault(NamedTuple):
    clients: Clients
    path: tuple[str | int, ...]
    words: str


def check_result(result: Any, method: str, modern: bool) -> list[Objection]:
    """Return each official client's first objection to a result. `check_tools` covers the tools inside it."""
    return _first_for_each(_faults(result, _tree(method, modern), ()), "the result")


def check_tools(tools: list[Any], modern: bool, compiling: bool) -> list[Objection]:
    """Return each official client's first objection to a list of tools.

    With `compiling`, this also finds output schemas that the TypeScript 1 client fails to compile.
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
    """Turn into objections those faults that are the first for some client. `whole` names the empty path."""
    objections, left = [], CLIENTS
    for clients, path, words in islice(faults, _FAULTS_READ):
        if clients & left:
            left -= clients
            place = ".".join(map(str, path)).replace(":.", ": ", 1) or whole
            objections.append(Objection(clients, "invalid_result", f"{place} {words}"))
    return objections


@cache
def _tree(name: str, modern: bool) -> _Node:
    """Arrange the rules for one kind of result as a tree that has the shape of the result."""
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
    """Return the fault for a value of the wrong type, leaving out the clients that accept it anyway."""
    if value is None:
        return _Fault(rule.clients - rule.take_null, path, "is null")
    lenient = (clients for clients, takes in rule.kind.lenient if takes(value))
    return _Fault(rule.clients.difference(*lenient), path, f"is not {rule.kind.words}")
