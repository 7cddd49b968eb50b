"""Finds endpoints by what someone typed or pasted."""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

import idna

from analytics.site.cache import EndpointStatus, SiteData
from muster_core.catalog.endpoint import BadUrl, normalise

_WRAPPING = "\"'`<>()[]{},;.!*“”‘’„«»\u200b\u200e\u200f\ufeff "  # noqa: RUF001
_PASTED_URL = re.compile(r"[a-z][a-z+]{0,15}://[^\s\"`<>]+", re.IGNORECASE)
_ADDRESS = re.compile(
    r"(?:[a-z+]*:?//(?:[^/?#]*@)?)?([^/?#]*?)\.?(?::443|:80)?(/[^?#]*)?(?:[?#].*)?", re.DOTALL
)
_LABEL = re.compile(r"xn--[a-z0-9-]+")


class Matches(NamedTuple):
    """`only` is the one endpoint that a pasted URL means. `host` is set if only its host was found."""

    endpoints: list[EndpointStatus]
    only: EndpointStatus | None = None
    host: str = ""


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("。", ".")


def _in_unicode(label: re.Match[str]) -> str:
    try:
        return _folded(idna.decode(label[0]))
    except UnicodeError:
        return label[0]


def _place(text: str) -> str:
    """A URL's host and path, in one spelling."""
    parts = _ADDRESS.fullmatch(_folded(text))
    assert parts
    return _LABEL.sub(_in_unicode, parts[1]) + _folded(unquote(parts[2] or "")).rstrip("/")


def _host(place: str) -> str:
    return re.sub(r":\d+$", "", place.partition("/")[0])


class Index:
    def __init__(self, data: SiteData) -> None:
        self._endpoints = data.endpoints
        self._texts: list[tuple[str, EndpointStatus]] = []
        self._by_name, self._by_place, self._by_host, self._by_part = (
            defaultdict[str, list[EndpointStatus]](list) for _ in range(4)
        )
        for url, endpoint in data.endpoints.items():
            place, provider = _place(url), _place(endpoint.provider)
            names = [_folded(name) for name in data.names.get(url, [])]
            self._texts.append((" ".join([url.casefold(), place, provider, *names]), endpoint))
            self._by_place[place].append(endpoint)
            self._by_host[_host(place)].append(endpoint)
            for name in names:
                self._by_name[name].append(endpoint)
            for part in {provider, *(name.rpartition("/")[2] for name in names)}:
                self._by_part[part].append(endpoint)

    def search(self, text: str) -> Matches:
        """Exact names come first, then exact addresses, hosts and providers, then whatever has every word."""
        if not text:
            return Matches(list(self._endpoints.values()))
        bare = text.strip(_WRAPPING) or text
        named = self._by_name.get(_folded(text)) or self._by_name.get(_folded(bare), [])
        pasted = None if named else _PASTED_URL.search(text)
        bare = pasted[0].rstrip(_WRAPPING) if pasted else bare
        place = _place(bare)
        same = self._by_place.get(place, [])
        if pasted and (only := self._at(text) or self._at(bare) or (same[0] if len(same) == 1 else None)):
            return Matches([only], only)
        exact = [*named, *same, *self._by_host.get(place, []), *self._by_part.get(place, [])]
        found = {each.url: each for each in (*exact, *self._with_words([bare] if pasted else bare.split()))}
        if not found and (neighbours := self._by_host.get(_host(place))):
            return Matches(neighbours, host=_host(place))
        return Matches(list(found.values()))

    def _at(self, url: str) -> EndpointStatus | None:
        with suppress(BadUrl):
            return self._endpoints.get(normalise(url))
        return None

    def _with_words(self, words: list[str]) -> list[EndpointStatus]:
        found = self._texts
        for word in {word.strip(_WRAPPING) or word for word in words}:
            typed, place = _folded(word), ("/" in word and _place(word)) or _folded(word)
            found = [entry for entry in found if typed in entry[0] or place in entry[0]]
        return [endpoint for _, endpoint in found]
