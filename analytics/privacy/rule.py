"""Decides whether a text names a hidden endpoint, which is one that opted out or is private.

Leaving out a hidden endpoint's own rows is not enough, because its name can appear in another server's
redirect, error or tool description. So every published text passes through this one rule, which does no I/O.
A text names a hidden endpoint if it holds any of these, even behind escapes:

- the endpoint's host or provider, unless a visible endpoint has the same, which makes that name public;
- a subdomain of either, if no visible endpoint lies in that domain;
- the endpoint's URL, or the name of its listing if that has the form `namespace/name`.

A name without a dot, such as the host `search`, is also an ordinary word. Such a host counts only as part of
an address, as in `http://search/`. A provider's label, such as `Acme`, counts only in `Rule.public`.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple, Self

import idna

from analytics.privacy.spellings import folded, spellings
from muster_core.runtime.settings import LOOPBACK

RULE_VERSION = 1
"""Raise this when more is withheld than before. The export then writes every published day again."""
MARK = "[withheld]"
"""Stands in a text in place of a word that named a hidden endpoint."""

_LONGEST_ADDRESS = 500
_HOST = re.compile(r"[a-z0-9]+(?:(?:\.|-+)[a-z0-9]+)*")
_PART = re.compile(r"[a-z0-9]+")
_PORT = re.compile(r":[0-9]")
_PIECE = re.compile(r"[a-z0-9-]+|[^/]")
_AS_A_NAME = r"(?<![a-z0-9-])(?:{})(?![a-z0-9-])"
_AS_A_WORD = r"(?<![a-z0-9.-])(?:{})(?!\.?[a-z0-9-])"
_WORD = re.compile(r"[^\s\"'`<>()]+")


class Listed(NamedTuple):
    """Holds the names by which an endpoint is known."""

    url: str
    host: str
    provider: str
    listing: str


class Rule:
    """Finds and removes the names of private and opted-out servers, given as `hidden`, in texts.

    A name that a server in `visible` also has is public anyway, and is left alone. `visible` needs only the
    servers that share a domain, a provider or a listed name with a hidden server.
    """

    def __init__(self, hidden: Collection[Listed], visible: Collection[Listed] = ()) -> None:
        shown = {folded(name) for one in visible for name in (one.host, one.provider)}
        self._sites = {folded(name) for one in hidden for name in (one.host, one.provider) if name} - shown
        # Every machine has these names, so in a text they say nothing of one endpoint.
        telling = self._sites - {*LOOPBACK}
        self._hosts = {name for name in telling if _HOST.fullmatch(name)}
        inhabited = {domain for name in shown for domain in _domains(name)}
        self._domains = {name for name in self._hosts if "." in name} - inhabited
        self._most_labels = max((name.count(".") + 1 for name in self._hosts), default=0)
        hosts = {folded(one.host) for one in hidden}
        ipv6 = {name for name in telling & hosts if ":" in name}
        self._other_forms = _any_of({*ipv6, *_in_unicode(self._hosts)}, _AS_A_NAME)
        labels = {name for name in telling - hosts if name not in self._hosts or "." not in name}
        self._labels = _any_of(labels, _AS_A_WORD)
        self._addresses = dict.fromkeys(_addresses(hidden), True) | dict.fromkeys(_addresses(visible), False)
        self._with_paths = {
            found[0] for name, hides in self._addresses.items() if hides and (found := _HOST.match(name))
        }
        self.is_empty = not hidden
        # A clue is the longest part of a hidden name. Most texts hold no clue, and need no closer look.
        self._clues = {max(_PART.findall(name), key=len) for name in self._hosts | self._with_paths}
        self._known = ""
        deciding = (each for each in self._addresses.items() if each[1] or self._has_paths(each[0]))
        self.digest = hash(tuple(map(frozenset, (self._sites, self._domains, ipv6, labels, deciding))))
        """Within one process, two rules with the same digest withhold the same texts."""

    def _has_paths(self, address: str) -> bool:
        return bool((found := _HOST.match(address)) and found[0] in self._with_paths)

    def knowing(self, host: str) -> Self:
        """Return a copy of this filter that leaves `host` in texts, for a visitor who typed that host.

        Removing the host would tell the visitor that it belongs to a private or opted-out server.
        """
        rule = copy(self)
        rule._known = folded(host)
        return rule

    def names_hidden(self, text: str) -> bool:
        """Say whether the text names a private or opted-out server, even in capitals or behind escapes."""
        return not self.is_empty and any(self._names_hidden(each) for each in spellings(text))

    def public(self, text: str | None) -> str | None:
        """Return the text if it may be published, and None if it may not.

        Use this for a short text, such as a name or an error, which is better left out than shown in part.
        """
        if not text or self.is_empty:
            return text
        labelled = self._labels and any(self._labels.search(each) for each in spellings(text))
        return (
            None
            if MARK in text or folded(text) in self._sites or labelled or self.names_hidden(text)
            else text
        )

    def clean(self, value: Any) -> Any:
        """Return the value with `MARK` in place of each word that names a private or opted-out server.

        Lists, tuples and dicts are cleaned at every depth.
        """
        if self.is_empty:
            return value
        if isinstance(value, str):
            return self._clean_text(value) if self.names_hidden(value) else value
        if isinstance(value, dict):
            return {self.clean(key): self.clean(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.clean(item) for item in value]
        return tuple(self.clean(item) for item in value) if isinstance(value, tuple) else value

    def _clean_text(self, text: str) -> str:
        """Replace each word of the text that names a private or opted-out server.

        If the text is JSON, its values are cleaned one by one, so that it stays valid.
        """
        if text.startswith(("[", "{")):
            with suppress(ValueError, RecursionError):
                return json.dumps(self.clean(json.loads(text)), separators=(",", ":"))
        cleaned = _WORD.sub(lambda word: MARK if self.names_hidden(word[0]) else word[0], text)
        return MARK if self.names_hidden(cleaned) else cleaned

    def _names_hidden(self, text: str) -> bool:
        if self._other_forms and self._other_forms.search(text):
            return True
        if self._clues.isdisjoint(_PART.findall(text)):
            return False
        for found in _HOST.finditer(text):
            host, (start, end) = found[0], found.span()
            if host == self._known:
                continue
            if "." in host:
                if self._is_hidden_host(host):
                    return True
            elif host in self._hosts and (text.endswith("//", 0, start) or _PORT.match(text, end)):
                return True
            if host in self._with_paths and self._is_hidden_address(text[start : start + _LONGEST_ADDRESS]):
                return True
        return False

    def _is_hidden_host(self, host: str) -> bool:
        """Say whether a host name contains the host of a private or opted-out server.

        For example, `a.example.com.cdn.net` contains `a.example.com`.
        """
        labels = host.split(".")
        for end in range(2, len(labels) + 1):
            if end == len(labels) - 1 and len(labels[-1]) == 2:
                continue  # example.com.au is not example.com
            for start in range(max(0, end - self._most_labels), end - 1):
                if ".".join(labels[start:end]) in (self._domains if start else self._hosts):
                    return True
        return False

    def _is_hidden_address(self, text: str) -> bool:
        """Say whether the text begins with the address of a private or opted-out server.

        If the addresses of several known servers match, the longest decides. So a public `example.com/mcp/v2`
        is not hidden by a private `example.com/mcp`.
        """
        starts = [text[: part.end()] for part in _PIECE.finditer(text)]
        return next((self._addresses[each] for each in reversed(starts) if each in self._addresses), False)


def _domains(host: str) -> Iterator[str]:
    """Yield the host and each domain above it, such as `a.example.com`, `example.com` and `com`."""
    labels = host.split(".")
    return (".".join(labels[start:]) for start in range(len(labels)))


def _addresses(endpoints: Iterable[Listed]) -> Iterator[str]:
    """Yield the strings by which a text could point to these endpoints.

    They are each URL without its scheme, each host with its port, and each name of the form `namespace/name`.
    """
    for one in endpoints:
        for name in (one.url, one.listing):
            for spelling in spellings(name.split("://", 1)[-1]):
                address = spelling.rstrip("/")[:_LONGEST_ADDRESS]
                if "/" in address and (name == one.url or "." in address.partition("/")[0]):
                    yield address
                if name == one.url and ":" in (authority := address.partition("/")[0]):
                    yield authority


def _in_unicode(hosts: Iterable[str]) -> Iterator[str]:
    for host in hosts:
        if "xn--" in host:
            with suppress(UnicodeError):
                yield folded(idna.decode(host))


def _any_of(names: Collection[str], pattern: str) -> re.Pattern[str] | None:
    return re.compile(pattern.format("|".join(map(re.escape, names)))) if names else None
