"""Joins an imported endpoint that has a secret with the same endpoint here, whose secret has another mask.

No export tells which secret a mask stands for, and a stranger's may be another account on the same gateway.
So only the operator can say that two are one, by giving the real URL.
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
# One that a real URL stands behind, or that a source here has listed, has this store's own masks.
_IMPORTED = """
SELECT url, groupUniqArrayIf(listing, startsWith(source, 'import:')) FROM listing_spans
WHERE match(url, {mask:String}) AND url NOT IN (SELECT url FROM joined_urls)
    AND url NOT IN (SELECT url FROM {secrets}.secret_urls)
GROUP BY url HAVING min(startsWith(source, 'import:'))
"""


class Joined(NamedTuple):
    """`unclear` has the imported URLs that could be more than one of those given, or the other way round."""

    endpoints: int
    unclear: list[str]


def unjoined(store: Store) -> dict[str, set[str]]:
    """Each imported URL with another store's masks, and the names that it goes by."""
    return {url: {url, *names} for url, names in store.stream(_IMPORTED, mask=_MASK.pattern)}


def join(store: Store, given: Iterable[tuple[str, str]]) -> Joined:
    """`given` has names and real URLs. Where several URLs differ only in a secret, the name decides."""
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
    """One that names the imported URL, or its masked host, must cover the new spelling too."""
    renamed = pairs | {host_of(old): host_of(url) for old, url in pairs.items()}
    rows = [
        {"target": new, "origin": origin, "lifted": False, "changed_at": trusted_now(store)}
        for target, origin in list(store.stream("SELECT target, origin FROM opt_outs"))
        if (new := renamed.get(target, target)) != target
    ]
    store.insert("raw_opt_outs", rows)


def _shape(url: str) -> str:
    return _MASK.sub(MASK, url)
