"""Tells whether one regular expression matches every text that another matches.

Only patterns without groups or alternatives are understood, such as `^[a-z]{2}-\\d+$`. Such a pattern is a
row of slots that each take a set of characters, so two rows can be walked side by side. A server's pattern is
never run on a text, since that can take exponential time.
"""

import re
import warnings
from typing import NamedTuple

from muster_core.changes.effort import Effort

# One letter stands for everything outside ASCII, which an ASCII pattern cannot tell apart.
_ALPHABET = "".join(map(chr, range(128))) + "é"
_ATOM = r"\\[dDwWsS\W]|\[\^?(?:\\[dDwWsSnrt\W]|[^\\\]])+\]|[^\\\[\](){}|*+?^$]"
_PIECE = re.compile(rf"({_ATOM})(?:([*+?])|\{{(\d{{1,3}})(,(\d{{0,3}}))?\}})?")
_LONGEST = 200


class _Slot(NamedTuple):
    characters: frozenset[str]
    optional: bool
    repeats: bool


_ANYTHING = _Slot(frozenset(_ALPHABET), optional=True, repeats=True)


def covers(wide: str, narrow: str, effort: Effort) -> bool | None:
    """Return whether `wide` matches every text that `narrow` does, or None if a pattern is not understood."""
    if wide == narrow:
        return True
    outer, inner = _slots(wide, effort), _slots(narrow, effort)
    if outer is None or inner is None:
        return None
    sets = list({slot.characters for slot in outer + inner})
    letters = {tuple(letter in each for each in sets): letter for letter in _ALPHABET}.values()
    waiting = [(_reach(outer, {0}), _reach(inner, {0}))]
    seen = set(waiting)
    while waiting:
        outside, inside = waiting.pop()
        if len(inner) in inside and len(outer) not in outside:
            return False
        for letter in letters:
            effort.spend(1 + (len(outside) + len(inside)) // 8)
            state = _after(outer, outside, letter), _after(inner, inside, letter)
            if state[1] and state not in seen:
                seen.add(state)
                waiting.append(state)
    return True


def _slots(pattern: str, effort: Effort) -> list[_Slot] | None:
    if len(pattern) > _LONGEST or not pattern.isascii():
        return None
    slots, at = ([], 1) if pattern.startswith("^") else ([_ANYTHING], 0)
    while pattern[at:] not in ("", "$"):
        if not (piece := _PIECE.match(pattern, at)):
            return None
        atom, sign, least, comma, most = piece.groups()
        try:
            with warnings.catch_warnings(action="ignore"):
                characters = frozenset(re.findall(atom, _ALPHABET, re.ASCII))
        except re.error:
            return None
        needed = int(least) if least else int(sign not in ("*", "?"))
        endless = sign in ("*", "+") or comma == ","
        spare = int(most) - needed if most else int(endless or sign == "?")
        effort.spend(20 + needed + abs(spare))
        slots += [_Slot(characters, False, False)] * needed + [_Slot(characters, True, endless)] * spare
        at = piece.end()
    return slots if pattern[at:] else [*slots, _ANYTHING]


def _after(slots: list[_Slot], places: frozenset[int], letter: str) -> frozenset[int]:
    """Return the places in the row where a match can be after it reads one more letter."""
    taking = (at for at in places if at < len(slots) and letter in slots[at].characters)
    return _reach(slots, {at if slots[at].repeats else at + 1 for at in taking})


def _reach(slots: list[_Slot], places: set[int]) -> frozenset[int]:
    """Add the places that can be reached by skipping optional slots."""
    for at in sorted(places):
        while at < len(slots) and slots[at].optional and at + 1 not in places:
            places.add(at := at + 1)
    return frozenset(places)
