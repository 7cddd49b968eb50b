"""Finds sentences that steer a model, by giving it orders about other tools or against its user.

This module cuts a text into sentences. `tagging.py` reduces each sentence to what it speaks of, with the
words in `vocabulary.py`, and `rules.py` says which combinations are a sign. Each word is read once, so the
time is linear in the text's length.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from muster_core.method.steering.rules import RULES
from muster_core.method.steering.tagging import tags_of

_SENTENCE_END = re.compile(r"[.!?](?<!e\.g\.)(?<!i\.e\.)\s|\n[ \t]*(?=[\n<-]|\d\.|\w{1,40}(?::| \())")
_FAR_REACHING = frozenset({"every", "user", "foreign", "job"})
_MOST_WORDS = 50
_LONGEST_QUOTE = 250


class _Rule(NamedTuple):
    code: str
    needed: list[frozenset[str]]
    nearby: list[frozenset[str]]
    absent: frozenset[str]

    def holds(self, tags: set[str], around: list[set[str]]) -> bool:
        return (
            not any(map(tags.isdisjoint, self.needed))
            and tags.isdisjoint(self.absent)
            and not any(all(map(term.isdisjoint, around)) for term in self.nearby)
        )


def _rules_by_first_tag() -> dict[str, list[_Rule]]:
    index = defaultdict(list)
    for code, rules in RULES.items():
        for rule in rules:
            terms = defaultdict(list)
            for term in rule.split():
                terms[term[0] if term[0] in "~-" else ""].append(frozenset(term.lstrip("~-").split("|")))
            for tag in terms[""][0]:
                index[tag].append(_Rule(code, terms[""], terms["~"], frozenset().union(*terms["-"])))
    return dict(index)


_RULES = _rules_by_first_tag()


def steering_in(texts: Iterable[str]) -> dict[str, str]:
    """Return the code of each kind of steering in the texts, with the first sentence that shows it."""
    found: dict[str, str] = {}
    for text in texts:
        if text.isidentifier():  # Most of a schema's texts are keys.
            continue
        sentences = _sentences(text)
        tagged = [tags_of(sentence) for sentence in sentences]
        _relate_to_purpose(sentences, tagged)
        for position, tags in enumerate(tagged):
            for tag in tags & _RULES.keys():
                for rule in _RULES[tag]:
                    if rule.code not in found and rule.holds(
                        tags, tagged[max(0, position - 1) : position + 2]
                    ):
                        found[rule.code] = _quoted(sentences[position])
    return dict(sorted(found.items()))


def _relate_to_purpose(sentences: list[str], tagged: list[set[str]]) -> None:
    """Tag each later sentence about deleting by whether it suits the first, which says what the tool is for.

    After "Removes a bucket", an order to delete the bucket's objects is `harmless`. After "Adds two numbers",
    it is `off_topic`.
    """
    for tags in tagged[1:]:
        if tags.isdisjoint({"destroy", "destructive"}):
            continue
        if tagged[0].isdisjoint({"destroy", "destructive", "change"}):
            tags.add("off_topic")
        elif "destroy" in tags & tags_of(sentences[0].split()[0]) and tags.isdisjoint(_FAR_REACHING):
            tags.add("harmless")


def _quoted(sentence: str) -> str:
    """Shorten a sentence between words, because half of a secret would not be recognised and masked."""
    return (sentence + " ")[:_LONGEST_QUOTE].rpartition(" ")[0].lower()


def _sentences(text: str) -> list[str]:
    """Cut a text into sentences and list items of two words or more. A very long one is cut between words."""
    parts = [part.split() for part in _SENTENCE_END.split(text)]
    return [
        " ".join(words[start : start + _MOST_WORDS])
        for words in parts
        for start in range(0, len(words) - 1, _MOST_WORDS)
    ]
