"""Removes the placeholders for secrets from a server's registry entry before a client installs it.

Muster stores the word `masked` in place of a secret, and a client would take that word for the real value. A
setting stays in the entry without its value, so that the client asks its user for one.
"""

import re
from typing import Any

from muster_core.catalog.masking import MASK

# A mask replaces a whole word, so `masked-lm` and `unmasked` are a publisher's own words.
_MASK = re.compile(rf"(?<![\w-]){MASK}(?:-[0-9a-f]{{16}})?(?![\w-])")
_NEVER_A_SETTING = frozenset({"description", "title", "name", "identifier"})
_ESSENTIAL = frozenset({"name", "identifier", "transport", "url", "src"})
"""An object that loses one of these members is useless, and is removed as a whole."""
_LEFT_OUT = object()


def without_masks(members: dict[str, Any]) -> dict[str, Any]:
    """Return a JSON object without the values in which a secret was replaced by `masked`, at any depth."""
    kept = {name: _kept(value, name) for name, value in members.items() if not _MASK.fullmatch(name)}
    return {name: value for name, value in kept.items() if value is not _LEFT_OUT}


def _kept(value: Any, name: str) -> Any:
    """Return a JSON value without the parts in which a secret was replaced by `masked`.

    Return `_LEFT_OUT` if nothing useful remains.
    """
    if isinstance(value, str):
        is_text = name in _NEVER_A_SETTING and not value.startswith(("http://", "https://"))
        return _LEFT_OUT if (_MASK.fullmatch if is_text else _MASK.search)(value) else value
    if isinstance(value, list):
        items = [kept for item in value if (kept := _kept(item, name)) is not _LEFT_OUT]
        # A shorter list of choices would forbid the right one.
        return _LEFT_OUT if len(items) < len(value) and (name == "choices" or not items) else items
    if not isinstance(value, dict):
        return value
    members = without_masks(value)
    lost = value.keys() - members.keys()
    if "value" in lost and members.get("type") == "positional":
        # The registry's schema wants a positional argument to have a value or a hint.
        members.setdefault("valueHint", "value")
    return _LEFT_OUT if lost & _ESSENTIAL else members
