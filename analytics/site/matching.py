"""Finds endpoints by a name or an address that someone typed or pasted."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

import idna
import msgspec

from analytics.site.cache import EndpointStatus, SiteData

_WRAPPING = "\"'`<>()[]{},;.!*“”‘’„«»\u200b\u200e\u200f\ufeff "  # noqa: RUF001
_PASTED_URL = re.compile(r"[a-z][a-z+]{0,15}://[^\s\"`<>]+", re.IGNORECASE)
_ADDRESS = re.compile(
    r"(?:[a-z+]*:?//(?:[^/?#]*@)?)?([^/?#]*?)\.?(?::443|:80)?(/[^?#]*)?(?:[?#].*)?", re.DOTALL
)
_LABEL = re.compile(r"xn--[a-z0-9-]+")
_PART, _PIECE = 0.95, 0.15
"""How well a text fits if it is a name without its namespace, and if it is just a piece of a name or URL."""


class Matches(NamedTuple):
    """Holds the endpoints whose names or addresses match a text.

    `fits` says how well each URL matches, from 0 to 1. `exact` has the URLs whose full name, address, host or
    provider was typed. `only` is set if a pasted URL means exactly one endpoint. `host` is set if nothing
    matched, and the endpoints are merely on the same host.
    """

    fits: dict[str, float]
    exact: Sequence[str] = ()
    is_address: bool = False
    """Whether the text points to one server, so that the words in descriptions and tools do not matter."""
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
    """Return a URL's host and path in one standard spelling, without its scheme, login or query."""
    parts = _ADDRESS.fullmatch(_folded(text))
    assert parts
    return _LABEL.sub(_in_unicode, parts[1]) + _folded(unquote(parts[2] or "")).rstrip("/")


def _host(place: str) -> str:
    return re.sub(r":\d+$", "", place.partition("/")[0])


class _Entry(msgspec.Struct, gc=False):
    """Holds the normalised texts by which an endpoint can be found. Search words are looked for in `text`."""

    url: str
    names: tuple[str, ...]
    place: str
    host: str
    parts: tuple[str, ...]
    """The endpoint's provider (usually its domain), and each of its names from the last slash on."""
    text: str


# Nearly every endpoint is the same in the next version of the figures.
@lru_cache(maxsize=2**16)
def _entry(url: str, provider: str, *listed_as: str) -> _Entry:
    folded, place, provider = url.casefold(), _place(url), _place(provider)
    names = tuple(map(_folded, listed_as))
    text = " ".join([folded, *(part for part in (place, provider) if part not in folded), *names])
    parts = (provider, *(name.rpartition("/")[2] for name in names))
    return _Entry(url, names, place, _host(place), parts, text)


class Addresses:
    """Finds endpoints by their names and addresses, or by any piece of them."""

    def __init__(self, data: SiteData) -> None:
        self._data = data
        self._entries = [
            _entry(url, each.provider, *data.names.get(url, [])) for url, each in data.endpoints.items()
        ]

    def search(self, text: str) -> Matches:
        """Find the endpoints that the text names, and those whose name or address holds its every word."""
        if not text:
            return Matches({})
        bare = text.strip(_WRAPPING) or text
        named = self._named({_folded(text), _folded(bare)})
        pasted = None if named else _PASTED_URL.search(text)
        bare = pasted[0].rstrip(_WRAPPING) if pasted else bare
        place = _place(bare)
        near = [each for each in self._entries if place in each.text]
        same = [each.url for each in near if each.place == place]
        alone = self._data.endpoints[same[0]] if len(same) == 1 else None
        if pasted and (only := self._data.at(text) or self._data.at(bare) or alone):
            return Matches({only.url: 1}, is_address=True, only=only)
        on_host = [each.url for each in near if each.host == place]
        by_part = [each.url for each in near if place in each.parts]
        fits = dict.fromkeys(self._with_words([bare] if pasted else bare.split()), _PIECE)
        fits |= dict.fromkeys(by_part, _PART) | dict.fromkeys(named + same + on_host, 1)
        # Anyone can call a server `weather`, so a plain word gives no right to the first place.
        exact = named + same + on_host + by_part if "." in place or "/" in place else []
        if fits:
            return Matches(fits, exact, is_address=bool(pasted))
        host = _host(place)
        neighbours = {each.url: 1.0 for each in self._entries if each.host == host}
        return Matches(neighbours, is_address=bool(pasted or neighbours), host=host if neighbours else "")

    def _named(self, names: set[str]) -> list[str]:
        return [each.url for each in self._entries if not names.isdisjoint(each.names)]

    def _with_words(self, words: list[str]) -> list[str]:
        entries = self._entries
        # The longest word is likely to leave the fewest entries for the others.
        for word in sorted({word.strip(_WRAPPING) or word for word in words}, key=len, reverse=True):
            typed, place = _folded(word), ("/" in word and _place(word)) or _folded(word)
            entries = [each for each in entries if place in each.text or typed in each.text]
        return [each.url for each in entries]
