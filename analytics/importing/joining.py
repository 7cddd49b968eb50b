"""Merges the imported history of a URL that holds a secret with this database's history of that URL.

Each Muster database replaces a secret with a different placeholder, called a mask, so after an import the
same URL is stored in two forms. An export never reveals the secret behind a mask, and a URL that looks the
same may be someone else's account on the same gateway. So two URLs are merged only when the operator gives
the real URL.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from muster_core.catalog.endpoint import host_of
from muster_core.catalog.masking import MASK
from muster_core.catalog.remasking import remask_rows
from muster_core.catalog.spelling import Spelling
from muster_core.store.client import Store
from muster_core.store.clocks import trusted_now
from muster_core.store.lock import locked

_MASK = re.compile(f"{MASK}-[0-9a-f]{{16}}")
# A URL has this store's own masks if its real form is known here, or if a source here has listed it.
_IMPORTED = """
SELECT url, groupUniqArrayIf(listing, startsWith(source, 'import:')) FROM listing_spans
WHERE match(url, {mask:String}) AND url NOT IN (SELECT url FROM joined_urls)
    AND url NOT IN (SELECT url FROM {secrets}.secret_urls)
GROUP BY url HAVING min(startsWith(source, 'import:'))
"""


class Joined(NamedTuple):
    """Counts the imported URLs whose history was merged with that of a URL in this database.

    `unclear` lists the imported URLs that were left alone because they had no single match.
    """

    endpoints: int
    unclear: list[str]


def unjoined(store: Store) -> dict[str, set[str]]:
    """Return each imported URL whose secret still has another database's placeholder, with its names.

    The history of such a URL has not yet been merged with that of the same server in this database.
    """
    return {url: {url, *names} for url, names in store.stream(_IMPORTED, mask=_MASK.pattern)}


def join(store: Store, given: Iterable[tuple[str, str]]) -> Joined:
    """Move the imported history of each `given` server to the URL under which this database stores it.

    `given` holds pairs of a server's name and its real URL. If several URLs differ only in their secrets, the
    name decides which belong together.
    """
    spelling, imported = Spelling(store), unjoined(store)
    taken = {url for (url,) in store.stream("SELECT url FROM joined_urls")}
    theirs: dict[str, list[str]] = defaultdict(list)
    for url in imported:
        theirs[_shape(url)].append(url)
    ours: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for name, real in given:
        if (url := spelling.of_url(real)) != real and url not in taken:
            ours[_shape(url)][url] |= {name, spelling.of_name(name, real, url)}
    pairs: dict[str, str] = {}
    unclear = []
    for shape, named in ours.items():
        alone = len(named) == len(theirs[shape]) == 1
        for old in theirs[shape]:
            matches = [url for url, names in named.items() if alone or names & imported[old]]
            rivals = (other for other in theirs[shape] if other != old)
            if len(matches) == 1 and not any(named[matches[0]] & imported[other] for other in rivals):
                pairs[old] = matches[0]
        if named.keys() - pairs.values():
            unclear += [old for old in theirs[shape] if old not in pairs]
    with locked(store):
        _keep_opt_outs(store, pairs)
        store.insert(
            "joined_urls",
            [{"imported_url": old, "url": url, "host": host_of(url)} for old, url in pairs.items()],
        )
        remask_rows(store)
    return Joined(len(pairs), sorted(unclear))


def _keep_opt_outs(store: Store, pairs: dict[str, str]) -> None:
    """Copy each opt-out of an imported URL, or of its host, to the URL or host that replaces it.

    `pairs` maps each imported URL to the form in which this database stores the same URL.
    """
    renamed = pairs | {host_of(old): host_of(url) for old, url in pairs.items()}
    rows = [
        {"target": new, "origin": origin, "lifted": False, "changed_at": trusted_now(store)}
        for target, origin in list(store.stream("SELECT target, origin FROM opt_outs"))
        if (new := renamed.get(target, target)) != target
    ]
    store.insert("raw_opt_outs", rows)


def _shape(url: str) -> str:
    """Return the URL with the placeholders for its secrets made alike.

    Two URLs that differ only in a secret then compare equal.
    """
    return _MASK.sub(MASK, url)
