"""Stores each listed server's credentials, allowed regions and health check, and whether it is private.

These are stored apart from the servers' history, so replacing an API key changes no statistics.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import msgspec

from dispatcher.catalog.sources import sign_ins
from dispatcher.catalog.sources.source import Entry
from muster_core.catalog.access import Access, Login, merged_access
from muster_core.catalog.endpoint import host_of
from muster_core.catalog.masking import without_keys
from muster_core.store.client import Store
from muster_core.store.clocks import after_last

Key = tuple[str, str]
"""A listing's name and its masked URL."""

_STORED = """
SELECT listing, url, access FROM {secrets}.listing_access FINAL
WHERE source = {source:String} AND access != ''
"""
_LIVE = """
SELECT source, listing, url, access FROM {secrets}.listing_access FINAL
WHERE access != '' AND (source, listing, url) IN (
    SELECT source, listing, url FROM listing_spans FINAL
    WHERE retired_at IS NULL AND url IN (SELECT url FROM {secrets}.listing_access)
)
ORDER BY url, changed_at DESC, source, listing
"""
_decode = msgspec.json.Decoder(Access).decode


def stored_access(store: Store, source: str) -> dict[Key, Access]:
    """Return the login, allowed regions and privacy that are stored for each entry of one list of servers.

    `source` names the list. Entries that have since been removed from the list are included.
    """
    return {(listing, url): _decode(access) for listing, url, access in store.stream(_STORED, source=source)}


def live_access(store: Store, but_of: str = "", but_sign_ins: bool = False) -> dict[str, Access]:
    """Return the login, allowed regions and privacy of each endpoint that is still listed, by masked URL.

    The result merges what all the lists of servers say, apart from the list named `but_of`. If two listings
    of an endpoint have credentials, the listing that changed last wins. The operator's sign-ins are merged
    in too, unless `but_sign_ins` is set.
    """
    found: dict[str, Access] = {}
    for source, _, url, access in store.stream(_LIVE):
        if source != but_of:
            found[url] = merged_access(found.get(url), _decode(access)) or Access()
    for url, one in () if but_sign_ins else sign_ins.stored(store).items():
        found[url] = merged_access(found.get(url), access_of_sign_in(one.public)) or Access()
    return found


def access_of_sign_in(public: bool) -> Access:
    """Return what a sign-in says about its endpoint, as if it were a row with credentials in a list."""
    return Access(login=Login(signed_in=True), public=public or None)


def write_access(store: Store, source: str, changed: Mapping[Key, Access | None]) -> None:
    now = after_last(store, "{secrets}.listing_access", "changed_at")
    rows = [
        {"source": source, "listing": listing, "url": url, "changed_at": now}
        | {"access": msgspec.json.encode(access).decode() if access else ""}
        for (listing, url), access in changed.items()
    ]
    store.insert("listing_access", rows)


def write_privacy(
    store: Store, rows: Iterable[tuple[str, Access | None]], were_public: Collection[str] = ()
) -> None:
    """Record which endpoints the operator's lists mark as private or as public.

    `rows` pairs each masked URL with what a list says about its login and privacy. A private endpoint stays
    private after its credentials are removed, until a list declares it public. If a URL in `were_public` is
    no longer marked either way, it falls back to the default rules in the view `private_urls`.
    """
    merged: dict[str, Access | None] = {}
    for url, access in rows:
        merged[url] = merged_access(merged.get(url), access)
    said = {url: one.private for url, one in merged.items() if one and (one.private or one.public)}
    if urls := {*said, *were_public}:
        now = after_last(store, "raw_privacy", "changed_at")
        store.insert(
            "raw_privacy",
            [
                {"url": url, "private": said.get(url, False), "withdrawn": url not in said, "changed_at": now}
                for url in urls
            ],
        )


def new_keys(added: Mapping[Key, Entry], retired: Collection[Key]) -> dict[str, str]:
    """Find the listed URLs in which only the API key changed, so that they can keep their history.

    Returns a mapping from each new real URL to the masked URL that it replaces. A pair counts only if exactly
    one such URL left the list and exactly one was added under the same name.
    """
    sides: defaultdict[tuple[str, str, str], tuple[list[Key], list[Key]]] = defaultdict(lambda: ([], []))
    for side, keys in enumerate((retired, added)):
        for name, url in keys:
            if (shape := without_keys(url)) != url:
                sides[without_keys(name), shape, host_of(url)][side].append((name, url))
    pairs = [(old[0][1], added[new[0]].url) for old, new in sides.values() if len(old) == len(new) == 1]
    return {real: masked for masked, real in pairs if without_keys(real) == real}
