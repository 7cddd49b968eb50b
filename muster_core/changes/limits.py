"""Compares the rules that two forms of one type have for a value itself, such as its range or its pattern."""

from collections.abc import Iterator
from typing import Literal

from muster_core.changes.effort import Effort
from muster_core.changes.forms import NO_BOUND, Bound, Form, divides, plain, whole
from muster_core.changes.patterns import covers
from muster_core.changes.wording import cut, listed

Shift = Literal["narrower", "wider", "different", "unknown"]
"""How the set of valid values moved. A `different` set has both lost and gained values."""

_SIZES = {"string": " length", "array": " number of items", "object": " number of properties"}
_WIDER_FORMATS = {
    "uri": {"uri-reference", "iri", "iri-reference"},
    "uri-reference": {"iri-reference"},
    "iri": {"iri-reference"},
    "email": {"idn-email"},
    "hostname": {"idn-hostname"},
}


def compare_limits(old: Form, new: Form, effort: Effort) -> Iterator[tuple[Shift, str]]:
    """Yield each limit that differs, with words that complete a sentence about the value."""
    yield from _bounds(old, new)
    if old.type == "string":
        yield from _patterns(old, new, effort)
        yield from _formats(old, new)
    elif old.type == "array":
        was, now = (True in form.each("uniqueItems", bool) for form in (old, new))
        if was != now:
            yield ("narrower", "must now have unique items") if now else ("wider", "may now repeat an item")
    elif old.type != "object":
        yield from _steps(old, new, effort)


def _shift(keeps_old: bool | None, adds_none: bool | None) -> Shift | None:
    if keeps_old is None or adds_none is None:
        return "unknown"
    if keeps_old:
        return None if adds_none else "wider"
    return "narrower" if adds_none else "different"


def _replaced(noun: str, was: str, now: str) -> str:
    if was and now:
        return f"now has the {noun} {now} in place of {was}"
    return f"now has the {noun} {now}" if now else f"no longer has the {noun} {was}"


def _bounds(old: Form, new: Form) -> Iterator[tuple[Shift, str]]:
    for side, sign in (("min", 1), ("max", -1)):
        was, now = old.bound(side), new.bound(side)
        before, after = (whole(was), whole(now)) if "integer" in (old.type, new.type) else (was, now)
        if before != after:
            noun = f"{side}imum{_SIZES.get(old.type, '')}"
            yield (
                "narrower" if after > before else "wider",
                _replaced(noun, _limit(was, sign), _limit(now, sign)),
            )


def _limit(bound: Bound, sign: int) -> str:
    if bound == NO_BOUND:
        return ""
    return cut(str(plain(sign * bound.strictness)), 30) + " (exclusive)" * bound.exclusive


def _steps(old: Form, new: Form, effort: Effort) -> Iterator[tuple[Shift, str]]:
    was, now = (form.numbers("multipleOf") for form in (old, new))
    effort.spend(5 * len(was) * len(now))
    unit: list[float] = [1] if "integer" in (old.type, new.type) else []
    keeps_old = all(any(divides(step, each) for each in was + unit) for step in now)
    adds_none = all(any(divides(step, each) for each in now + unit) for step in was)
    if shift := _shift(keeps_old, adds_none):
        yield shift, _replaced("step (multipleOf)", listed(map(str, was)), listed(map(str, now)))


def _patterns(old: Form, new: Form, effort: Effort) -> Iterator[tuple[Shift, str]]:
    was, now = (set(form.each("pattern", str)) for form in (old, new))
    if was == now:
        return
    shift: Shift | None = "narrower" if was < now else "wider" if now < was else "unknown"
    if len(was) <= 1 and len(now) <= 1:
        # The empty pattern matches every text.
        before, after = "".join(was), "".join(now)
        exact = _shift(covers(after, before, effort), covers(before, after, effort))
        shift = shift if exact == "unknown" else exact
    if shift:
        yield shift, _replaced("pattern", listed(sorted(was)), listed(sorted(now)))


def _formats(old: Form, new: Form) -> Iterator[tuple[Shift, str]]:
    was, now = (set(form.each("format", str)) for form in (old, new))
    implied_before, implied_now = (
        names.union(*(_WIDER_FORMATS.get(name, ()) for name in names)) for names in (was, now)
    )
    if shift := _shift(now <= implied_before, was <= implied_now):
        yield shift, _replaced("format", listed(sorted(was)), listed(sorted(now)))
