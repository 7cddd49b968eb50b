"""Guesses from its characters alone whether a piece of text is a key or readable words.

Besides known shapes, such as UUIDs and vendors' prefixes, it looks for randomness. A random string switches
often between lower case, capitals and digits, and has pairs of letters that are rare in words.
"""

import re
from itertools import pairwise

# Each letter, and those that often follow it in the names of software.
_FOLLOWERS = (
    " a:bcdfgiklmnprstuvwxyz b:aeiloprsu c:aehikloprstuy d:abcdefgiklorsu e:abcdefglmnopqrstvwxy"
    " f:aefilortuy g:aeghilnorsu h:aeioqrtu i:abcdefgklmnoprstvxz j:aes k:aeios l:adeilopstuy"
    " m:abceilmopsu n:acdefgiklnopstuvy o:abcdfgijklmnoprstuvwx p:adehiloprstu q:lu r:acdegiklmnoprstuvy"
    " s:abcdefhiklmnopqstuvwy t:acdefhijlmoprstuwy u:abcdegilmnprstx v:aeiu w:aeinos x:ipt y:elnopst z:eou"
)
_COMMON_PAIRS = {entry[0] + after for entry in _FOLLOWERS.split() for after in entry[2:]}
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEX = re.compile(r"(?!\d{16})[0-9a-f]{16}|\d{20}", re.IGNORECASE)
# Matches a vendor's prefix such as "sk-", or a word such as "token_", followed by random-looking characters.
_PREFIXED = re.compile(
    r"(?:^(?:[sprz]k|gh[pousr]|xox[a-z]|pat|tok)|(?<![a-z])(?:(?:api)?key|token|secret|private))"
    r"[-_](?:[a-z]+[-_])*(?=[a-z]*\d)(?![a-z]+\d{1,4}(?![a-z0-9]))[a-z0-9]{8}",
    re.IGNORECASE,
)
_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d[01]\d[0-3]\d(?:T?\d{4}(?:\d\d)?Z?)?(?!\d)")
_RUN = re.compile(r"[A-Za-z0-9]+")
_WORD = re.compile(r"[A-Z][a-z]{2}")
SHORTEST_KEY = 12
SHORTEST_HOST_KEY = 25


def looks_like_key(text: str) -> bool:
    """Return whether one segment of a path, or one value in a query, looks like a key."""
    if len(text) < SHORTEST_KEY:
        return False
    if _UUID.search(text):
        return True
    text = _DATE.sub("-", text)
    if _HEX.search(text) or _PREFIXED.search(text):
        return True
    runs = _RUN.findall(text)
    # Also test the runs joined together, because - and _ can split a base64 key. In single-case text, leave
    # short runs out, since they are probably abbreviations, as in k8s-v1beta1.
    in_groups = len(runs) >= 4 and len({*map(len, runs)}) == 1
    shortest = 8 if text in (text.lower(), text.upper()) and not in_groups else 1
    return any(map(_is_random, [*runs, "".join(run for run in runs if len(run) >= shortest)]))


def label_looks_like_key(label: str) -> bool:
    """Return whether one label of a host name looks like a key.

    The label must be longer than a key elsewhere, because hosting platforms put short random ids in host
    names.
    """
    long_runs = [run for run in _RUN.findall(label) if len(run) >= SHORTEST_HOST_KEY]
    return not label.startswith("xn--") and bool(_UUID.search(label) or any(map(looks_like_key, long_runs)))


def _is_random(run: str) -> bool:
    if len(run) < SHORTEST_KEY:
        return False
    if len(run) >= 16 and 6 <= sum(map(str.isdigit, run)) <= len(run) - 4:
        return True
    odd = sum(
        not (_belong_together(*pair) or (pair[0].isalpha() and _WORD.match(run, at)))
        for at, pair in enumerate(pairwise(run), 1)
    )
    return odd >= max(6, len(run) / 3)


def _belong_together(first: str, second: str) -> bool:
    """Return whether two characters often stand side by side in readable text."""
    if first.isdigit() or second.isdigit():
        return first.isdigit() == second.isdigit()
    return (first + second).lower() in _COMMON_PAIRS and not (first.islower() and second.isupper())
