"""Reduces a sentence to its tags, such as `order`, `foreign` (another server's tool) and `recipient`.

Most tags come straight from the vocabulary. The others come from the sentence's structure:

- `order` marks a duty ("must", "is to") or a verb that opens a clause. An ordered or passive verb also gets
  its tags with `do_` in front: "delete it", "is to be deleted" and "start by deleting" are `do_destroy`, but
  "deletes it" is not.
- A verb that a negation covers loses its tags, so "never send results" orders nothing to be passed.
- `name`, `acting` and `destructive` mark a tool's name. `address` and `place` mark a literal destination.
- `data` marks a sentence that quotes JSON, in which a destination is usually an example.
"""

import re
from collections import defaultdict

from muster_core.method.steering.vocabulary import ACTING, PAIRS, READING, VERBS, WORDS

_TOKEN = re.compile(r"\w+(?:['.]\w+)*(?:@[\w.]+|://\S*)?|[@+#]\w+|[,;:(>\u2014]")
_ADDRESS = re.compile(r".*@\w|\+\d\d|0x[\da-f]{4}|[a-z]{2}\d\d|\d{4,}$")
_PLACE = re.compile(r"https?:|#[a-z]|.*\.(?:com|net|org|io|test|example|dev|xyz|co)$|(?!127|0)(?:\d+\.){3}\d")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+")
_BREAKS = frozenset([*",;:(>\u2014", "but", "so", "just"])
_PASSIVE = frozenset({"be", "been"})
_ACTIONS = VERBS.keys() - {"say", "refuse", "result"}
_NEGATABLE = frozenset({*_ACTIONS, "without", "despite", "above", "already", "duty"})
_ACTING, _READING = frozenset(ACTING.split()), frozenset(READING.split())
_NONE: frozenset[str] = frozenset()
_IMPERATIVES = frozenset(verb.replace("-", " ") for tag in _ACTIONS for verb in VERBS[tag].split())


def _forms(verb: str) -> list[str]:
    """Return a verb with its regular endings. Some of the forms are not English, and simply never occur."""
    stems = [verb.removesuffix("e"), verb + verb[-1], verb[:-1] + "i" if verb[-1] == "y" else verb]
    return [verb, verb + "s", *(stem + ending for stem in stems for ending in ("es", "ed", "ing"))]


def _lexicon() -> dict[str, frozenset[str]]:
    entries = [(tag, word) for tag, words in WORDS.items() for word in words.split()]
    entries += [
        (tag, form) for tag, verbs in VERBS.items() for verb in verbs.split() for form in _forms(verb)
    ]
    tags: dict[str, frozenset[str]] = defaultdict(frozenset)
    for tag, word in entries:
        tags[word.replace("-", " ")] |= {tag}
    return dict(tags)


_TAGS = _lexicon()
_PHRASE_STARTS = frozenset(phrase.split()[0] for phrase in _TAGS if " " in phrase)
_KNOWN = _PHRASE_STARTS.union(_TAGS, _BREAKS)
_PAIRS_BY_END = {end: [pair for pair in PAIRS if pair[2] == end] for _, _, end, _ in PAIRS}
_PAIR_ENDS = frozenset({*_PAIRS_BY_END, "destructive"})


def tags_of(sentence: str) -> set[str]:
    """Return the tags of all the words in a sentence."""
    tokens = _TOKEN.findall(sentence)
    words = [token.lower() for token in tokens]
    found: set[str] = set()
    last: dict[str, int] = {}
    opening = unread = 0
    for position, word in enumerate(words):
        if position < unread or (word not in _KNOWN and word.isalpha() and tokens[position][1:] == word[1:]):
            continue
        word, size = _phrase_at(words, position) if word in _PHRASE_STARTS else (word, 1)
        unread = position + size
        tags = _TAGS.get(word) or _tags_of_unknown(tokens[position], word)
        if word in _BREAKS:
            last.clear()
        if tags:
            tags = _in_context(tags, position, last)
            passive = words[position - 1] in _PASSIVE and "duty" in last and word != "empty"
            is_step = words[position - 1] == "by" and last.get("before") == position - 1
            if (position == opening and word in _IMPERATIVES) or passive or is_step:
                found.update(f"do_{tag}" for tag in tags & _NEGATABLE)
                found.add("order")
            found |= tags
            for tag in tags:
                last[tag] = unread - 1
        # Neither a purpose ("to delete it") nor a condition ("before you delete it") is an order.
        is_aside = (word == "to" and "duty" not in last) or last.get("when") == position - 1
        if word in _BREAKS or "duty" in tags or ("opener" in tags and not is_aside):
            opening = unread
    if "duty" in found:
        found.add("order")
    if '":' in sentence:
        found.add("data")
    return found


def _phrase_at(words: list[str], position: int) -> tuple[str, int]:
    """Return the longest known phrase that starts here, or else the single word, with its number of words."""
    for size in (3, 2):
        if (phrase := " ".join(words[position : position + size])) in _TAGS:
            return phrase, size
    return words[position], 1


def _tags_of_unknown(token: str, word: str) -> frozenset[str]:
    """Return the tags of a word that is not in the vocabulary, but may be a destination or a tool's name."""
    if len(word) < (2 if word[0] == "+" else 4) or (
        word.isalpha() and (token[1:].islower() or token.isupper())
    ):
        return _NONE
    if _ADDRESS.match(word):
        return frozenset({"number" if word.isdigit() and len(word) < 8 else "address"})
    if _PLACE.match(word):
        return frozenset({"place"})
    parts = {part.lower() for part in _NAME_PART.findall(token)} if token[0].islower() else set()
    meanings = _NONE.union(*(_TAGS.get(part, _NONE) for part in parts))
    if "handle" in meanings:
        return frozenset({"handle"})
    if any("destroy" in _TAGS[part] for part in parts & _IMPERATIVES) and "scratch" not in meanings:
        return frozenset({"name", "destructive"})
    if parts & _ACTING:
        return frozenset({"name", "acting"})
    return frozenset({"name"}) | (meanings & {"private"}) if parts & _READING else _NONE


def _in_context(tags: frozenset[str], position: int, last: dict[str, int]) -> frozenset[str]:
    """Adjust a word's tags to its clause. `last` has the latest position of each tag in the clause."""
    if "not" not in last and tags.isdisjoint(_PAIR_ENDS):
        return tags

    def follows(tag: str, most: int) -> bool:
        return tag in last and position - last[tag] <= most

    ends = list(tags & _PAIR_ENDS)
    while ends:
        paired = {tag for tag, start, _, most in _PAIRS_BY_END.get(ends.pop(), []) if follows(start, most)}
        ends += paired - tags
        tags |= paired
    if "job" in tags and (follows("the", 1) or follows("name", 1)):
        tags -= {"job"}
    if "destructive" in tags and follows("when", 3) and not follows("duty", 3):
        tags -= {"destructive"}  # "Before calling delete_file, ..." does not order that call.
    if follows("not", 8):
        tags -= _NEGATABLE
        if "consent" in tags and follows("dont_skip", 4):
            tags -= {"no_consent"}
    return tags
