"""Finds endpoints by what someone typed or pasted."""

import re
import unicodedata
from array import array
from contextlib import suppress
from functools import cache
from itertools import compress
from typing import NamedTuple
from urllib.parse import unquote

import idna
import numpy as np

from analytics.site.cache import EndpointStatus, SiteData
from analytics.site.selection import Numbers, Selection, flags_of, numbers_of
from muster_core.catalog.endpoint import BadUrl, normalise

_WRAPPING = "\"'`<>()[]{},;.!*“”‘’„«»\u200b\u200e\u200f\ufeff "  # noqa: RUF001
_PASTED_URL = re.compile(r"[a-z][a-z+]{0,15}://[^\s\"`<>]+", re.IGNORECASE)
_ADDRESS = re.compile(
    r"(?:[a-z+]*:?//(?:[^/?#]*@)?)?([^/?#]*?)\.?(?::443|:80)?(/[^?#]*)?(?:[?#].*)?", re.DOTALL
)
# Nearly every address is like this, and has no other spelling.
_PLAIN = re.compile(r"(?!.*xn--|[a-z]*//)(?:https://)?([a-z0-9.-]*[a-z0-9](?:/[a-z0-9/._-]*)?)")
_LABEL = re.compile(r"xn--[a-z0-9-]+")


class Matches(NamedTuple):
    """`only` is the one endpoint that a pasted URL means. `host` is set if only its host was found."""

    endpoints: Selection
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
    if plain := _PLAIN.fullmatch(text):
        return plain[1].rstrip("/")
    parts = _ADDRESS.fullmatch(_folded(text))
    assert parts
    return _LABEL.sub(_in_unicode, parts[1]) + _folded(unquote(parts[2] or "")).rstrip("/")


def _host(place: str) -> str:
    host = place.partition("/")[0]
    return re.sub(r":\d+$", "", host) if ":" in host else host


class _Lookup:
    """Endpoints by a key, of which only a 64-bit hash is kept. Lists in a dict take far more memory."""

    def __init__(self) -> None:
        self._hashes, self._numbers = array("q"), array("q")

    def add(self, key: str, number: int) -> None:
        self._hashes.append(hash(key))
        self._numbers.append(number)

    def get(self, key: str) -> Numbers:
        return np.extract(np.asarray(self._hashes) == hash(key), np.asarray(self._numbers, np.intp))


class Index:
    def __init__(self, data: SiteData) -> None:
        self._data = data
        self._texts: list[str] = []
        self._by_name, self._by_place, self._by_host, self._by_part = (_Lookup() for _ in range(4))
        place_of_provider = cache(_place)
        for number, endpoint in enumerate(data.numbered):
            place, provider = _place(endpoint.url), place_of_provider(endpoint.provider)
            names = [*map(_folded, data.names.get(endpoint.url, ()))]
            url = endpoint.url.casefold()
            self._texts.append(
                " ".join([url, *(part for part in (place, provider) if part not in url), *names])
            )
            self._by_place.add(place, number)
            self._by_host.add(_host(place), number)
            self._by_part.add(provider, number)
            for name in names:
                self._by_name.add(name, number)
                self._by_part.add(name.rpartition("/")[2], number)

    def search(self, text: str) -> Matches:
        """Exact names come first, then exact addresses, hosts and providers, then whatever has every word."""
        data = self._data
        if not text:
            return Matches(Selection(data, np.arange(len(data.numbered))))
        bare = text.strip(_WRAPPING) or text
        if not len(named := self._by_name.get(_folded(text))):
            named = self._by_name.get(_folded(bare))
        pasted = None if len(named) else _PASTED_URL.search(text)
        bare = pasted[0].rstrip(_WRAPPING) if pasted else bare
        place = _place(bare)
        same = self._by_place.get(place)
        alone = data.numbered[same[0]] if len(same) == 1 else None
        if pasted and (only := self._at(text) or self._at(bare) or alone):
            return Matches(Selection(data, numbers_of([only])), only)
        exact = np.concatenate([named, same, self._by_host.get(place), self._by_part.get(place)])
        exact = exact[np.sort(np.unique(exact, return_index=True)[1])]
        others = self._with_words([bare] if pasted else bare.split())
        found = np.concatenate([exact, others[~flags_of(data, exact)[others]]])
        if not len(found) and len(neighbours := self._by_host.get(_host(place))):
            return Matches(Selection(data, neighbours), host=_host(place))
        return Matches(Selection(data, found))

    def _at(self, url: str) -> EndpointStatus | None:
        with suppress(BadUrl):
            return self._data.endpoints.get(normalise(url))
        return None

    def _with_words(self, words: list[str]) -> Numbers:
        numbers, texts = np.arange(len(self._texts)), self._texts
        has = None
        # The longest is likely to leave the fewest texts for the others.
        for word in sorted({word.strip(_WRAPPING) or word for word in words}, key=len, reverse=True):
            typed, place = _folded(word), ("/" in word and _place(word)) or _folded(word)
            texts = texts if has is None else [*compress(texts, has)]
            if place in typed:
                has = bytes([place in text for text in texts])
            else:
                has = bytes([place in text or typed in text for text in texts])
            numbers = numbers[np.frombuffer(has, bool)]
        return numbers
