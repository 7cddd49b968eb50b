"""Compares the old and the new JSON Schema of a tool's input or output.

Callers send the input, so its new schema must take every value that the old one took. They read the output,
so its new schema must give no value that the old one ruled out. The side whose values must all fit is called
the source here, and the other side is the target. Each form of the source is compared with the form of the
target that suits it best.
"""

from collections.abc import Iterator
from itertools import combinations, zip_longest
from typing import Any, Literal, NamedTuple, TypeVar

from muster_core.changes.effort import Effort, TooComplex
from muster_core.changes.forms import NO_BOUND, TYPES, Form, Node, Schema, plain
from muster_core.changes.limits import Shift, compare_limits
from muster_core.changes.wording import cut, listed, rewording

T = TypeVar("T")
Level = Literal["breaking", "warning", "harmless"]
LEVELS: tuple[Level, ...] = ("breaking", "warning", "harmless")
CANNOT_TELL = "Muster cannot tell whether that breaks callers"

_DEEPEST = 40
_MOST_FACTS = 200
_MOST_COUNTED = 100
_STEPS_FOR_WORDS = 100
_OBJECT = {"type": "object"}
_STRING = {"type": "string"}
_NOT_UNDERSTOOD = {
    "": ("unreadable", "not", "if", "then", "else", "$dynamicRef", "$recursiveRef"),
    "object": ("patternProperties", "dependentRequired", "dependentSchemas", "dependencies"),
    "array": ("contains", "minContains", "maxContains", "unevaluatedItems"),
}


class Fact(NamedTuple):
    """Holds one difference, with words that complete a sentence about the value at `path`."""

    level: Level
    words: str
    path: str = ""
    """The way to the value, such as ".filter.tags[]". It is empty for the value that is being compared."""


_TOO_COMPLEX = Fact("warning", "is too complex to compare in full. Muster cannot tell whether callers break")


def compare_schemas(old: Any, new: Any, effort: Effort, *, output: bool) -> list[Fact]:
    """Return the differences between two schemas, with the breaking ones first."""
    old_node, new_node = ((_OBJECT,) if root is None else (_OBJECT, root) for root in (old, new))
    return _Comparison(Schema(old, effort), Schema(new, effort), effort, output).nodes(old_node, new_node)


class _Comparison:
    def __init__(self, old: Schema, new: Schema, effort: Effort, output: bool) -> None:
        self._old, self._new, self._effort, self._output = old, new, effort, output
        self._source, self._target = self._turned(old, new)
        self._lost, self._gained = (
            ("can no longer hold", "can now hold") if output else ("no longer accepts", "now accepts")
        )
        self._done: dict[tuple[int, ...], list[Fact]] = {}
        self._open: set[tuple[int, ...]] = set()
        self._cycles = 0

    def nodes(self, old: Node, new: Node) -> list[Fact]:
        """Return the differences between what the two schemas allow at one place, and below it."""
        return _ranked(self._place(old, new))

    def _place(self, old: Node, new: Node) -> Iterator[Fact]:
        was, now = self._old.forms(old), self._new.forms(new)
        self._effort.spend(1 + sum(len(form.parts) for form in was + now) // 2)
        yield from self._notes(was, now)
        yield from self._choices(was, now)

    def _once(self, old: Form, new: Form) -> list[Fact]:
        """Compare two forms, unless references have already led to the same pair."""
        self._effort.spend(len(old.parts) + len(new.parts))
        key = (*_identity(old), *_identity(new))
        if key in self._open:
            # The schema refers to itself, and the comparison further up reports the differences.
            self._cycles += 1
            return []
        if key not in self._done:
            if len(self._open) > _DEEPEST:
                raise TooComplex
            self._open.add(key)
            self._done[key] = _ranked(self._forms(old, new))
            self._open.remove(key)
        return self._done[key]

    def _turned(self, one: T, other: T) -> tuple[T, T]:
        """Turn (old, new) into (source, target), or the other way round."""
        return (other, one) if self._output else (one, other)

    def _fact(self, shift: Shift, words: str, path: str = "") -> Fact:
        if shift == "unknown":
            return Fact("warning", f"{words}. {CANNOT_TELL}", path)
        is_safe = shift == ("narrower" if self._output else "wider")
        return Fact("harmless" if is_safe else "breaking", words, path)

    def _notes(self, was: list[Form], now: list[Form]) -> list[Fact]:
        """Compare the description, the default and the header, which do not change what is valid."""
        facts = []
        old, new = (
            " ".join(sorted({text for form in forms for text in form.each("description", str)}))
            for forms in (was, now)
        )
        self._effort.spend((len(old) + len(new)) // 50)
        if old != new:
            facts.append(
                Fact("harmless", f"has a description that {rewording(old, new, Effort(_STEPS_FOR_WORDS))}")
            )
        # A default of null is how many libraries write that there is none.
        old, new = (
            self._old.written(plain(next((v for form in forms for v in form.each("default")), None)))
            for forms in (was, now)
        )
        if old != new and not self._output:
            words = (
                f"no longer has the default {cut(old)}"
                if new == "null"
                else f"now has the default {cut(new)}"
            )
            words += f" in place of {cut(old)}" * ("null" not in (old, new))
            facts.append(Fact("harmless" if old == "null" else "warning", words))
        old, new = (
            " ".join(sorted({name.lower() for form in forms for name in form.each("x-mcp-header", str)}))
            for forms in (was, now)
        )
        if new and old != new and not self._output:
            words = f"must now also be sent in the header mcp-param-{cut(new, 60)}"
            facts.append(Fact("warning", f"{words}, which callers with the old schema leave out"))
        return facts

    def _choices(self, was: list[Form], now: list[Form]) -> Iterator[Fact]:
        """Yield the types and values that were lost or gained, and the differences within the other forms."""
        self._effort.spend(len(was) * len(now))
        lost, gained = self._missing(was, now), self._missing(now, was)
        is_replaced = any(form.values is None for form in lost) and bool(now)
        if is_replaced and gained and self._output:
            yield self._fact("wider", f"can now hold {_named(now)} in place of {_named(was)}")
        elif is_replaced:
            yield self._fact("narrower", f"is now limited to {_named(now)} in place of {_named(was)}")
        elif lost:
            yield self._fact("narrower", f"{self._lost} {_named(lost)}")
        if gained and not is_replaced:
            yield self._fact("wider", f"{self._gained} {_named(now if _takes_all(now) else gained)}")

        sources, targets = self._turned(was, now)
        used: set[int] = set()
        for source in sources:
            suited = [each for each in targets if each.values is None and _holds(each.type, source.type)]
            if source.values is not None:
                yield from self._listed_values(source, suited, targets)
            elif suited:
                yield from self._best_match(
                    source, suited, used, several=len(suited) > 1 or _rivals(source, sources)
                )
        for target in targets:
            if target.values is None and id(target) not in used and _rivals(target, targets) and used:
                words = f"{self._lost if self._output else self._gained} {self._label(self._target, target)}"
                yield Fact("harmless", words)
        if self._overlaps(self._new, now) > self._overlaps(self._old, was) and not self._output:
            yield self._fact("unknown", "now has a oneOf whose choices may overlap")

    def _missing(self, forms: list[Form], others: list[Form]) -> list[Form]:
        """Return the forms whose type the other side lacks, and the listed values that it does not take."""
        missing = []
        known = {key for other in others for key in other.values or ()}
        for form in forms:
            unlisted = [other for other in others if other.values is None and _holds(other.type, form.type)]
            values = _counted(form) if form.values is None and not unlisted else form.values
            if values is None:
                missing += [] if unlisted else [form]
                continue
            self._effort.spend(len(values) * (1 + sum(len(other.parts) for other in unlisted)))
            if left := {
                key: value
                for key, value in values.items()
                if key not in known and not any(other.within_limits(value) for other in unlisted)
            }:
                missing.append(form._replace(values=left))
        return missing

    def _listed_values(self, source: Form, suited: list[Form], targets: list[Form]) -> Iterator[Fact]:
        """Warn if listed values have to meet rules that Muster does not test values against."""
        if set(source.values or ()) <= {key for each in targets for key in each.values or ()}:
            suited = [each for each in targets if each.type == source.type]
        keywords = ("pattern", "format", "properties", "required", "items", *_NOT_UNDERSTOOD[""])
        own = [self._source.spelled_out(source.each(keyword)) for keyword in keywords]
        if suited and not any(
            all(
                not each.each(keyword) or self._target.spelled_out(each.each(keyword)) == rule
                for keyword, rule in zip(keywords, own, strict=True)
            )
            for each in suited
        ):
            yield self._fact("unknown", "has different rules for its listed values, such as a pattern")

    def _best_match(self, source: Form, suited: list[Form], used: set[int], several: bool) -> Iterator[Fact]:
        if not several:
            used.add(id(suited[0]))
            yield from self._once(*self._turned(source, suited[0]))
            return
        trials = []
        tags = self._tags(self._source, source)
        for target in suited:
            if _clash(tags, self._tags(self._target, target)):
                continue
            cycles, done = self._cycles, len(self._done)
            facts = self._once(*self._turned(source, target))
            trials.append(
                ([sum(fact.level == level for fact in facts) for level in LEVELS], id(target), facts)
            )
            if not facts:
                break
            # These results leave out what a cycle led back to, and this trial may not be the one reported.
            while self._cycles > cycles and len(self._done) > done:
                self._done.popitem()
        if trials:
            _, chosen, facts = min(trials, key=lambda trial: trial[0])
            used.add(chosen)
            yield from facts
        else:
            verb = self._gained if self._output else self._lost
            yield Fact("breaking", f"{verb} {self._label(self._source, source)}")

    def _tags(self, schema: Schema, form: Form) -> dict[str, str]:
        """Return the properties that have only one value, which tell the objects of a union apart."""
        tags = {}
        for name, node in form.properties().items() if form.type == "object" else ():
            self._effort.spend()
            forms = schema.forms(node)
            if len(forms) == 1 and len(values := forms[0].values or {}) == 1:
                (tags[name],) = values
        return tags

    def _label(self, schema: Schema, form: Form) -> str:
        for name, value in self._tags(schema, form).items():
            return f"an object whose {cut(name, 60)} is {cut(value, 60)}"
        return f"one further form of {form.type}"

    def _overlaps(self, schema: Schema, forms: list[Form]) -> int:
        """Count the pairs of choices in a `oneOf` that one value might fit, which would make it invalid."""
        choices = [(form, self._tags(schema, form)) for form in forms if form.in_one_of]
        self._effort.spend(len(choices) ** 2 // 10)
        return sum(
            (_holds(one.type, other.type) or _holds(other.type, one.type))
            and not _clash(tags, other_tags)
            and (one.values is None or other.values is None or not one.values.keys().isdisjoint(other.values))
            for (one, tags), (other, other_tags) in combinations(choices, 2)
        )

    def _forms(self, old: Form, new: Form) -> Iterator[Fact]:
        self._effort.spend(2 * (len(old.parts) + len(new.parts)))
        for shift, words in compare_limits(old, new, self._effort):
            yield self._fact(shift, words)
        if old.type == "object":
            yield from self._properties(old, new)
        elif old.type == "array":
            yield from self._items(old, new)
        for keyword in (*_NOT_UNDERSTOOD[""], *_NOT_UNDERSTOOD.get(old.type, ())):
            was, now = old.each(keyword), new.each(keyword)
            if (was or now) and self._old.spelled_out(was) != self._new.spelled_out(now):
                rule = (
                    "a $ref or a type that cannot be read"
                    if keyword == "unreadable"
                    else f'its "{keyword}" rule'
                )
                yield self._fact("unknown", f"has a change in {rule}")

    def _below(self, step: str, old: Node, new: Node) -> Iterator[Fact]:
        facts = self.nodes(old, new) if old or new else []
        # What was found is passed on even if that takes the last steps.
        yield from (fact if fact == _TOO_COMPLEX else fact._replace(path=step + fact.path) for fact in facts)
        self._effort.spend(len(facts) // 2 + 1)

    def _properties(self, old: Form, new: Form) -> Iterator[Fact]:
        was, now, needed, needs = old.properties(), new.properties(), old.required(), new.required()
        self._effort.spend(len(was) + len(now) + len(needed) + len(needs))
        others = [
            (*form.each("additionalProperties"), *form.each("unevaluatedProperties")) for form in (old, new)
        ]
        was_closed, is_closed = (not self._old.forms(others[0]), not self._new.forms(others[1]))
        for name in [*(was | now), *sorted((needed | needs) - was.keys() - now.keys())]:
            step = f".{cut(name, 60)}"
            if name in was and name not in now:
                yield Fact("breaking", "was removed", step)
            elif name in now and name not in was and name not in needed:
                if not self._output:
                    level: Level = "breaking" if name in needs else "harmless"
                    yield Fact(level, f"is new and {'required' if name in needs else 'optional'}", step)
                elif was_closed:
                    yield Fact("warning", "is new, and callers that still use the old schema reject it", step)
                else:
                    yield Fact("harmless", "is new", step)
            elif name in needs and name not in needed:
                yield self._fact(
                    "narrower", "is now always present" if self._output else "is now required", step
                )
            elif name in needed and name not in needs:
                yield self._fact("wider", "may now be missing" if self._output else "is now optional", step)
        if is_closed != was_closed:
            allows = "no longer allows" if is_closed else "now allows"
            yield self._fact(
                "narrower" if is_closed else "wider", f"{allows} properties that it does not list"
            )
        # What is nested comes last, so that a huge property cannot use up the steps for the changes above.
        for name, node in now.items():
            if (
                name in was
                or name in needed
                or (others[0] and not was_closed and not _takes_all(self._old.forms(others[0])))
            ):
                yield from self._below(f".{cut(name, 60)}", was.get(name, others[0]), node)
        if not (is_closed or was_closed):
            yield from self._below(".*", *others)
        if any(names := [form.each("propertyNames") for form in (old, new)]):
            yield from self._below(".(names)", (_STRING, *names[0]), (_STRING, *names[1]))

    def _items(self, old: Form, new: Form) -> Iterator[Fact]:
        (old_first, old_rest), (new_first, new_rest) = _items_of(old), _items_of(new)
        for index, (was, now) in enumerate(zip_longest(old_first, new_first)):
            self._effort.spend()
            yield from self._below(f"[{index}]", was or old_rest, now or new_rest)
        yield from self._below("[]", old_rest, new_rest)


def _items_of(form: Form) -> tuple[list[Node], Node]:
    """Return the schemas of an array's first items, if it is a tuple, and the schemas of the other items."""
    first = [*form.each("prefixItems", list), *form.each("items", list)]
    rest = form.each("additionalItems") if form.each("items", list) else form.each("items")
    return [(schema,) for schema in (first[0] if first else ())], tuple(rest)


def _ranked(found: Iterator[Fact]) -> list[Fact]:
    """Collect the facts with the most serious first. If the steps run out, keep what was found until then."""
    facts: dict[Fact, None] = {}
    try:
        for fact in found:
            facts[fact] = None
    except TooComplex:
        facts[_TOO_COMPLEX] = None
    ranked = sorted(facts, key=lambda fact: LEVELS.index(fact.level))
    if rest := ranked[_MOST_FACTS:]:
        ranked[_MOST_FACTS:] = [Fact(rest[0].level, "has more changes than are listed")]
    return ranked


def _identity(form: Form) -> list[int]:
    """Return numbers that are the same for a form of the same schemas, whichever `$ref` led to it."""
    return [-1 - TYPES.index(form.type), *(id(part) for part in form.parts if not _is_only_a_link(part))]


def _is_only_a_link(part: dict[str, Any]) -> bool:
    return bool(part) and part.keys() <= {"$ref", "anyOf", "allOf", "title", "description", "default"}


def _holds(wide: str, narrow: str) -> bool:
    return wide == narrow or (wide, narrow) == ("number", "integer")


def _rivals(form: Form, forms: list[Form]) -> bool:
    return any(each is not form and each.type == form.type and each.values is None for each in forms)


def _clash(tags: dict[str, str], others: dict[str, str]) -> bool:
    return any(others.get(name, value) != value for name, value in tags.items())


def _takes_all(forms: list[Form]) -> bool:
    return {form.type for form in forms if form.values is None} >= {
        "string",
        "number",
        "object",
        "array",
    } and {"boolean", "null"} <= {form.type for form in forms}


def _counted(form: Form) -> dict[str, Any] | None:
    """Return every value of a short range of integers, so that it can be compared with an enum."""
    if form.type != "integer" or NO_BOUND in (form.bound("min"), form.bound("max")):
        return None
    low, high = int(form.bound("min").strictness), -int(form.bound("max").strictness)
    if high - low > _MOST_COUNTED:
        return None
    return {str(number): number for number in range(low, high + 1) if form.within_limits(number)}


def _named(forms: list[Form]) -> str:
    """Name what the forms take, as in `strings, 5 or null`."""
    names: list[str] = []
    for form in forms:
        is_whole_type = form.values is None or (form.type == "boolean" and len(form.values) == 2)
        names += [f"{form.type}s"] if is_whole_type else form.values or ()
    return "any value" if _takes_all(forms) else listed(dict.fromkeys(names))
