"""Finds the endpoints that the operator means by a listing's name or a URL."""

from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from heapq import nlargest

from more_itertools import unique_everseen

from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.catalog.masking import mask_url
from muster_core.catalog.spelling import Spelling
from muster_core.errors import BadInput
from muster_core.store.client import Store
from muster_core.text import printable

_NAMED = "SELECT listing, url FROM named_endpoints ORDER BY listing, url"
_URLS = "SELECT DISTINCT url FROM listing_spans"
_MOST_SUGGESTED = 3
_MOST_COMPARED = 200


class Names:
    """Holds the names and URLs of the servers that are or were in the catalog."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._urls = {url: [url] for (url,) in store.stream(_URLS)}
        self._names: dict[str, str] = {}
        named = defaultdict(list)
        for name, url in store.stream(_NAMED):
            named[name].append(url)
            self._names.setdefault(url, name)
        self._urls = named | self._urls

    def name_of(self, url: str) -> str:
        """Return the endpoint's name, or its URL if it has none."""
        return self._names.get(url, url)

    def urls_of(self, given: Iterable[str]) -> list[str]:
        """Return the stored URLs that names and URLs stand for. Raise `BadInput` if one is unknown."""
        spelling = Spelling(self._store)
        return list(unique_everseen(url for one in given for url in self._find(one.strip(), spelling)))

    def _find(self, given: str, spelling: Spelling) -> list[str]:
        if given in self._urls:
            return self._urls[given]
        try:
            stored = shown = spelling.of_url(normalise(given))
        except BadUrl:
            stored = spelling.within(given)
            shown = mask_url(stored)
        if stored in self._urls:
            return self._urls[stored]
        near = " or ".join(f"'{one}'" for one in self._near(shown.casefold()))
        hint = f"Did you mean {near}?" if near else "`muster targets list` shows the servers."
        raise BadInput(printable(f"No server has the name or URL '{shown}', so nothing was changed. {hint}"))

    def _near(self, text: str) -> list[str]:
        """Return the names or URLs that look like the text or contain it, the closest first."""
        known = {one.casefold(): one for one in self._urls}
        alike = _most_alike(text, (one for one in known if ("://" in one) == ("://" in text)))
        containing = sorted((one for one in known if text and text in one), key=len)
        return [known[one] for one in unique_everseen([*alike, *containing])][:_MOST_SUGGESTED]


def _most_alike(text: str, others: Iterable[str]) -> list[str]:
    """Return the few strings that look most like the text, the closest first.

    difflib takes seconds for a long list, so it gets only those that share the most pairs of characters.
    """
    pairs = {text[at : at + 2] for at in range(len(text) - 1)}

    def share(other: str) -> float:
        return sum(pair in other for pair in pairs) / (len(text) + len(other))

    return get_close_matches(text, nlargest(_MOST_COMPARED, others, key=share))
