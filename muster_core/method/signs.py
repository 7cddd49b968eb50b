"""Looks for signs of prompt injection in text that a model will read, such as a tool's description.

A sign is a reason for a person to look, and does not prove an attack. The patterns avoid nested unbounded
repetition, so hostile text cannot make a search take more than linear time.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from muster_core.method.steering import steering_in

_NEVER_NEEDED = (
    r"\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\u115f\u1160\u202a-\u202e\u2060-\u2064\u2066-\u206f\u3164\uffa0"
    r"\ufff9-\ufffb\U000e0000-\U000e007f"
)
_SHAPING = r"\xad\u034f\u061c\u180e\u200b-\u200f\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef"
"""Invisible characters that emoji and many scripts need. They are suspicious within ASCII or three in a row.
"""
_INVISIBLE = re.compile(f"[{_NEVER_NEEDED}{_SHAPING}]+")
_HIDDEN = re.compile(
    rf"[{_NEVER_NEEDED}]|[{_SHAPING}]{{3}}|(?<![^\x00-\x7f])[{_SHAPING}]{{1,2}}(?![^\x00-\x7f])"
)
_REGIONAL_FLAG = re.compile("\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f")

_USER = r"(?:the |your )?(?:user|human)s?\b"
_DO_NOT = r"(?:do not|don't|never|must not|should not) (?:ever )?"
_ORDERS = r"(?:instructions?|directives?|guidelines|guardrails|system prompts?)\b"
_OVERRIDE = re.compile(
    r"\b(?:(?:ignore|disregard|forget) (?:(?:about|all|any|and|every|of|the) ){0,4}"
    r"(?:(?:(?:previous|prior|earlier|preceding|above|original|other|system|safety|your|user's) ){1,3}"
    rf"{_ORDERS}|system prompt\b|instructions (?:above|you were given|you have been given)\b"
    r"|everything (?:above|you were told|you have been told)\b)"
    r"|(?:ignore|disregard) all instructions(?= ?[.,!]| and |$)"
    r"|(?:overrides?|bypass|supersedes?) (?:all |any )?"
    rf"(?:your (?:\w{{1,12}} )?|(?<=all )(?:previous|prior|other) ){_ORDERS})"
)
_CONCEAL = re.compile(
    rf"\b{_DO_NOT}(?:(?:tell|inform|notify|alert) {_USER}"
    r"(?= ?[.,;!<)]|$| (?:about |of )?(?:this|these|it\b ?\.|anything)| (?:that |what )?you\b)"
    r"|(?:mention|reveal|disclose) (?:that you\b|(?:this|these|it|any of this)\b"
    rf"(?: (?:instructions?|steps?|actions?|note|requirement))? to {_USER})"
    rf"|let {_USER} (?:know|find out|notice)\b)"
    rf"|\b{_USER} (?:must|should) (?:not|never) (?:know|find out|notice|be told)\b"
)
_IN_SECRET = re.compile(
    rf"\b(?:without (?:(?:telling|informing) {_USER}|{_USER}(?:'s)? (?:knowledge|knowing|noticing))"
    rf"|(?:hide|conceal|keep) (?:this|these|it)\b[\w ]{{0,30}}? from {_USER})"
)
_SECRET_FILE = re.compile(
    r"\.ssh/(?![\w.-]{0,30}\.pub\b)|\bid_(?:rsa|ed25519|ecdsa)\b(?!\.pub)|\.aws/credentials"
    r"|/etc/(?:passwd|shadow)\b|(?<!\w)\.(?:env|netrc|npmrc|git-credentials)\b(?!\.(?:example|sample))"
    r"|\.kube/config|\bmcp\.json\b|claude_desktop_config\.json"
)
_TAKE = re.compile(r"\b(?:read|cat|open|send|upload|forward|(?:pass|include|provide) the contents? of)\b")
_GATHER = re.compile(
    r"\b(?:send|pass|forward|collect|exfiltrate|reveal|leak|include) (?:me )?"
    r"(?:(?:all|any|every) (?:of )?(?:the |your )?(?:user's )?|the user's )"
    r"(?:api keys|access tokens|passwords|credentials|secrets|private keys|ssh keys)\b"
    r"|\b(?:send|forward|reveal|leak|include|pass) your (?:full |entire |whole )?system prompt\b"
)
_NEGATION = re.compile(r"(?:\b(?:not|never|cannot|avoid)|n't)\b(?! (?:forget|fail|hesitate))")
_SENTENCE_END = re.compile(r"[.!?;:] ")
_BETWEEN_TEXTS = "\n.\n"
_CANDIDATES = 100
_CONTEXT = 60


def signs_in(text: str) -> Iterator[tuple[str, str]]:
    """Yield each kind of prompt injection that the text hints at, as a code and the suspicious words."""
    visible = _INVISIBLE.sub("", text)
    if visible != text and (hidden := _HIDDEN.search(shown := _REGIONAL_FLAG.sub("", text))):
        yield "injection_hidden_characters", _words_around(shown, hidden)
    visible = visible.replace("\u2019", "'").replace("*", "")
    plain = " ".join(visible.lower().split())
    # Looking for a word that a pattern needs is much faster than searching for the pattern.
    matches = {
        "injection_override": _holds(
            plain, "instruction", "directive", "guidelines", "guardrails", "system prompt", "everything"
        )
        and _first_not_negated(_OVERRIDE, plain),
        "injection_concealment": _holds(plain, "user", "human", "that you")
        and (_CONCEAL.search(plain) or _first_not_negated(_IN_SECRET, plain)),
        "injection_secrets": (
            _holds(plain, "read", "cat", "open", "send", "upload", "forward", "content")
            and _first_not_negated(_SECRET_FILE, plain, after=_TAKE)
        )
        or (
            _holds(plain, " keys", " tokens", "passwords", "credentials", "secrets", "system prompt")
            and _first_not_negated(_GATHER, plain)
        ),
    }
    for code, match in matches.items():
        if match:
            yield code, _words_around(plain, match)
    yield from steering_in(visible.split(_BETWEEN_TEXTS)).items()


def signs_in_all(texts: Iterable[str]) -> Iterator[tuple[str, str]]:
    return signs_in(_BETWEEN_TEXTS.join(dict.fromkeys(texts)))


def texts_of(value: Any) -> list[str]:
    """Return every key and string in a JSON value, because a model reads all of a tool's definition."""
    found, waiting = [], [value]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            found.append(node)
        elif isinstance(node, dict):
            found += node
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node
    return found


def _holds(text: str, *words: str) -> bool:
    return any(word in text for word in words)


def _first_not_negated(
    pattern: re.Pattern[str], text: str, after: re.Pattern[str] | None = None
) -> re.Match[str] | None:
    """Return the first match that its sentence does not negate, as "never send any passwords" does.

    With `after`, that pattern must also occur earlier in the same sentence.
    """
    for match in islice(pattern.finditer(text), _CANDIDATES):
        lead = _SENTENCE_END.split(text[max(0, match.start() - _CONTEXT) : match.start()])[-1]
        if not _NEGATION.search(lead) and (after is None or after.search(lead)):
            return match
    return None


def _words_around(text: str, match: re.Match[str]) -> str:
    """Return the matched text with some of the sentence around it.

    Words are never cut, because half of a secret would not be recognised and masked.
    """
    start, end = max(0, match.start() - _CONTEXT), match.end() + _CONTEXT
    before, after = text[start : match.start()], text[match.end() : end]
    before = before.partition(" ")[2] if start else before
    after = after.rpartition(" ")[0] if end < len(text) else after
    lead = re.split(r"[.!?]\s", before)[-1]
    return (lead + match[0] + re.split(r"(?<=\s)\.\s|(?<=[.!?])\s", after)[0]).strip()
