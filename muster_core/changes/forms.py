"""Rewrites a JSON Schema as a list of forms, so that different spellings of one schema look the same.

A form is one JSON type with the rules for it, such as "a string of up to 20 characters". A value fits the
schema if it fits any form. `$ref`, `allOf`, `anyOf`, `oneOf`, `nullable`, `const` and lists of types all
disappear in this rewriting. The schemas of properties and items are rewritten only when they are compared.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple
from urllib.parse import unquote

from muster_core.changes.effort import Effort, TooComplex
from muster_core.changes.wording import as_json

Node = tuple[Any, ...]
"""The schemas that one value must fit all at once. An empty node takes any value."""
Part = dict[str, Any]

TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
_DEEPEST = 40
# Schema libraries write these limits for any integer, because JavaScript can hold no larger one.
_SAFE_INTEGER = 2**53 - 1
_SIZES = {"string": "Length", "array": "Items", "object": "Properties"}
_EVERY_VALUE: dict[str, dict[str, Any]] = {"boolean": {"true": True, "false": False}, "null": {"null": None}}
_ONLY_LISTS = {"type", "const", "enum", "anyOf", "oneOf", "$ref", "title", "description", "default"}
_IN_ONE_OF: Part = {}
"""A marker among the parts of a form that came from a `oneOf`."""


class Bound(NamedTuple):
    """Holds a lower or an upper limit. Of two bounds on the same side, the greater is the stricter."""

    strictness: float
    """The limit itself for a lower bound, and its negative for an upper bound."""
    exclusive: bool = False


NO_BOUND = Bound(-math.inf)


class Form(NamedTuple):
    """Holds one JSON type that a schema takes, and the flat schemas whose keywords all apply to it."""

    type: str
    parts: list[Part]
    values: dict[str, Any] | None
    """The only values that are allowed, by their JSON, or None if the schema does not list them."""

    def each(self, keyword: str, kind: Any = object) -> list[Any]:
        """Return the keyword's value from each part that has one of the right kind."""
        return [part[keyword] for part in self.parts if keyword in part and isinstance(part[keyword], kind)]

    @property
    def in_one_of(self) -> bool:
        return any(part is _IN_ONE_OF for part in self.parts)

    def properties(self) -> dict[str, Node]:
        found: dict[str, Node] = {}
        for properties in self.each("properties", dict):
            for name, schema in properties.items():
                found[name] = (*found.get(name, ()), schema)
        return found

    def required(self) -> set[str]:
        return {name for names in self.each("required", list) for name in names if isinstance(name, str)}

    def numbers(self, keyword: str) -> list[float]:
        found = self.each(keyword, (int, float))
        return [number for number in found if not isinstance(number, bool) and abs(number) < math.inf]

    def bound(self, side: str) -> Bound:
        """Return the limit on a number, or on the size of another value. `side` is "min" or "max"."""
        sign = 1 if side == "min" else -1
        if self.type in _SIZES:
            sizes = self.numbers(side + _SIZES[self.type])
            return max((Bound(sign * size) for size in sizes if size or sign < 0), default=NO_BOUND)
        exclusive = f"exclusive{side.title()}imum"
        as_in_draft_4 = True in self.each(exclusive, bool)
        bounds = [Bound(sign * limit, as_in_draft_4) for limit in self.numbers(f"{side}imum")]
        bounds += [Bound(sign * limit, exclusive=True) for limit in self.numbers(exclusive)]
        bound = max(bounds, default=NO_BOUND)
        if bound.strictness <= -_SAFE_INTEGER:
            return NO_BOUND
        return whole(bound) if self.type == "integer" else bound

    def within_limits(self, value: Any) -> bool:
        """Return whether a value of this form's type keeps to its range, its length and its `multipleOf`."""
        if self.type in ("null", "boolean"):
            return True
        size = len(value) if self.type in _SIZES else value
        return (
            Bound(size) >= self.bound("min")
            and Bound(-size) >= self.bound("max")
            and (self.type in _SIZES or all(divides(step, size) for step in self.numbers("multipleOf")))
        )


def whole(bound: Bound) -> Bound:
    """Return the same limit for integers, so that "over 0" becomes "at least 1"."""
    if bound == NO_BOUND:
        return bound
    return Bound(math.floor(bound.strictness) + 1 if bound.exclusive else math.ceil(bound.strictness))


def divides(step: float, number: float) -> bool:
    return not step or (abs(number) < math.inf and Fraction(str(number)) % Fraction(str(step)) == 0)


def type_of(value: Any) -> str:
    names = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
    return names.get(type(value), "null")


def plain(value: Any) -> Any:
    """Return 1 for 1.0, which JSON takes for the same number, and any other value as it is."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Schema:
    """Reads the forms of the places within one tool's input or output schema."""

    def __init__(self, root: Any, effort: Effort) -> None:
        self.root = root
        self._effort = effort
        self._forms: dict[tuple[int, ...], tuple[Node, list[Form]]] = {}

    def forms(self, node: Node) -> list[Form]:
        """Return the forms that a value may have if it is to fit every schema of the node."""
        key = tuple(map(id, node))
        if key not in self._forms:
            found = [form for parts in self._all_of(node, ()) for form in self._typed(parts)]
            # The node is kept too, so that no other object can get its ids.
            self._forms[key] = node, _merged(found)
        return self._forms[key][1]

    def spelled_out(self, value: Any) -> str:
        """Return a part of the schema as JSON, together with everything that its references lead to."""
        targets: dict[str, Any] = {}
        waiting = [value]
        while waiting:
            self._effort.spend()
            each = waiting.pop()
            if isinstance(each, dict):
                waiting += each.values()
                for ref in (each.get("$ref"), each.get("$dynamicRef"), each.get("$recursiveRef")):
                    if isinstance(ref, str) and ref not in targets:
                        target = self._target(ref)
                        # An anchor or an $id may name any part of the schema.
                        targets[ref] = self.root if target is None else target
                        waiting.append(targets[ref])
            elif isinstance(each, list):
                waiting += each
        return self.written([value, targets])

    def written(self, value: Any) -> str:
        """Return a value as JSON, and count the work."""
        self._effort.spend()
        text = as_json(value)
        self._effort.spend(len(text) // 50)
        return text

    def _all_of(self, node: Node, above: tuple[int, ...]) -> list[list[Part]]:
        """Return the alternatives that fit all the schemas. Each is a list of parts that apply together."""
        alternatives: list[list[Part]] = [[]]
        for schema in node:
            alternatives = self._product(alternatives, self._flatten(schema, above))
        return alternatives

    def _product(self, left: list[list[Part]], right: list[list[Part]]) -> list[list[Part]]:
        self._effort.spend(1 + (len(right) * sum(map(len, left)) + len(left) * sum(map(len, right))) // 4)
        self._effort.spend(len(left) * len(right))
        return [one + other for one in left for other in right]

    def _flatten(self, schema: Any, above: tuple[int, ...]) -> list[list[Part]]:
        if isinstance(schema, bool):
            return [[]] if schema else []
        if not isinstance(schema, dict) or id(schema) in above:
            return [[{"unreadable": schema}]]
        if len(above) > _DEEPEST:
            raise TooComplex
        if schema.get("not") in ({}, True):
            return []
        above = (*above, id(schema))
        together = list(schema["allOf"]) if isinstance(schema.get("allOf"), list) else []
        own = [schema]
        if "$ref" in schema:
            if (target := self._target(schema["$ref"])) is None:
                own.append({"unreadable": {"$ref": schema["$ref"]}})
            else:
                together.append(target)
        alternatives = self._product([own], self._all_of(tuple(together), above))
        for keyword, marker in (("anyOf", []), ("oneOf", [_IN_ONE_OF])):
            if isinstance(schema.get(keyword), list):
                choices = [
                    parts + marker for each in schema[keyword] for parts in self._all_of((each,), above)
                ]
                alternatives = self._product(alternatives, choices)
        return [*alternatives, [{"type": "null"}]] if schema.get("nullable") is True else alternatives

    def _target(self, ref: Any) -> Any:
        """Return what a reference such as "#/$defs/User" points to, or None. Nothing is downloaded."""
        if isinstance(ref, str) and (ref == "#" or ref.startswith("#/")):
            self._effort.spend(1 + len(ref) // 20)
            with suppress(LookupError, TypeError, ValueError):
                target = self.root
                for key in unquote(ref).split("/")[1:]:
                    name = key.replace("~1", "/").replace("~0", "~")
                    target = target[int(name) if isinstance(target, list) else name]
                return target
        return None

    def _typed(self, parts: list[Part]) -> Iterator[Form]:
        """Yield a form for each type that all the parts allow."""
        types, values = set(TYPES), None
        for part in parts:
            self._effort.spend()
            if "type" in part:
                names = part["type"] if isinstance(part["type"], list) else [part["type"]]
                self._effort.spend(len(names))
                if all(name in TYPES for name in names):
                    types &= {*names, "integer"} if "number" in names else set(names)
                else:
                    parts = [*parts, {"unreadable": {"type": names}}]
            for options in (part.get("enum"), [part["const"]] if "const" in part else None):
                if isinstance(options, list):
                    here = {self.written(value): value for value in map(plain, options)}
                    values = here if values is None else {key: here[key] for key in here if key in values}
        for name in TYPES:
            if name not in types or (name == "integer" and "number" in types and values is None):
                continue
            form = Form(name, parts, None)
            known = values if values is not None else _EVERY_VALUE.get(name)
            if known is None:
                yield form
                continue
            self._effort.spend(len(known) * len(parts))
            if fitting := {k: v for k, v in known.items() if type_of(v) == name and form.within_limits(v)}:
                yield form._replace(values=fitting)


def _merged(forms: list[Form]) -> list[Form]:
    """Join the choices that only list values of one type, so that an `anyOf` of constants becomes an enum."""
    groups: dict[object, list[Form]] = {}
    for form in forms:
        only_lists = form.values is not None and all(part.keys() <= _ONLY_LISTS for part in form.parts)
        groups.setdefault(form.type if only_lists else id(form), []).append(form)
    merged = []
    for first, *others in groups.values():
        shared = set(map(id, first.parts)).intersection(*(map(id, form.parts) for form in others))
        values = {key: value for form in (first, *others) for key, value in (form.values or {}).items()}
        merged.append(Form(first.type, [part for part in first.parts if id(part) in shared], values or None))
    return merged
