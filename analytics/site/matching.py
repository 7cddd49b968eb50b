"""Finds endpoints by what someone typed or pasted."""

import re
import unicodedata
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


class Matches(NamedTuple):
    """Holds the result of a search.

    `only` is set if a pasted URL means exactly one endpoint. `host` is set if nothing matched, and the
    endpoints are merely on the same host.
    """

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
    """Return a URL's host and path in one standard spelling, without its scheme, login or query."""
    parts = _ADDRESS.fullmatch(_folded(text))
    assert parts
    return _LABEL.sub(_in_unicode, parts[1]) + _folded(unquote(parts[2] or "")).rstrip("/")


def _host(place: str) -> str:
    return re.sub(r":\d+$", "", place.partition("/")[0])


class _Entry(msgspec.Struct, gc=False):
    """Holds the normalised texts by which an endpoint can be found. Search words are looked for in `text`."""

    endpoint: EndpointStatus
    names: tuple[str, ...]
    place: str
    host: str
    parts: tuple[str, ...]
    """The endpoint's provider (usually its domain), and each of its names from the last slash on."""
    text: str


def _entry(endpoint: EndpointStatus, listed_as: list[str]) -> _Entry:
    url, place, provider = endpoint.url.casefold(), _place(endpoint.url), _place(endpoint.provider)
    names = tuple(map(_folded, listed_as))
    text = " ".join([url, *(part for part in (place, provider) if part not in url), *names])
    parts = (provider, *(name.rpartition("/")[2] for name in names))
    return _Entry(endpoint, names, place, _host(place), parts, text)


class Index:
    """Searches the site's endpoints in memory."""

    def __init__(self, data: SiteData) -> None:
        self._data = data
        self._entries = [_entry(each, data.names.get(url, [])) for url, each in data.endpoints.items()]

    def search(self, text: str) -> Matches:
        """Find the endpoints that match the text.

        Exact names come first, then exact addresses, hosts and providers, and then whatever holds every word.
        """
        if not text:
            return Matches([*self._data.endpoints.values()])
        bare = text.strip(_WRAPPING) or text
        named = self._named(_folded(text)) or self._named(_folded(bare))
        pasted = None if named else _PASTED_URL.search(text)
        bare = pasted[0].rstrip(_WRAPPING) if pasted else bare
        place = _place(bare)
        near = [each for each in self._entries if place in each.text]
        same = [each.endpoint for each in near if each.place == place]
        alone = same[0] if len(same) == 1 else None
        if pasted and (only := self._data.at(text) or self._data.at(bare) or alone):
            return Matches([only], only)
        on_host = [each.endpoint for each in near if each.host == place]
        by_part = [each.endpoint for each in near if place in each.parts]
        others = self._with_words([bare] if pasted else bare.split())
        if found := {each.key: each for each in named + same + on_host + by_part + others}:
            return Matches([*found.values()])
        host = _host(place)
        neighbours = [each.endpoint for each in self._entries if each.host == host]
        return Matches(neighbours, host=host if neighbours else "")

    def _named(self, name: str) -> list[EndpointStatus]:
        return [each.endpoint for each in self._entries if name in each.names]

    def _with_words(self, words: list[str]) -> list[EndpointStatus]:
        entries = self._entries
        # The longest word is likely to leave the fewest entries for the others.
        for word in sorted({word.strip(_WRAPPING) or word for word in words}, key=len, reverse=True):
            typed, place = _folded(word), ("/" in word and _place(word)) or _folded(word)
            entries = [each for each in entries if place in each.text or typed in each.text]
        return [each.endpoint for each in entries]
