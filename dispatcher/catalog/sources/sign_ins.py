"""Stores the operator's sign-ins in the database for secrets.

A sign-in belongs to an endpoint and not to a list, so it lasts for as long as any list has the endpoint.
"""

from collections.abc import Collection

import msgspec

from muster_core.catalog.sign_ins import Grant, SignIn
from muster_core.store.client import Store

_LISTED = """
SELECT url, arraySort(groupUniqArrayIf(listing, (listing, url) IN (SELECT listing, url FROM named_endpoints)))
FROM listing_spans FINAL
WHERE retired_at IS NULL AND url IN (SELECT url FROM {secrets}.sign_ins) GROUP BY url
"""
_STORED = """
SELECT url, toUInt32(signed_in_at) AS signed_in_at, revision, state, problem, toUInt32(since) AS since,
    public, tokens
FROM {secrets}.sign_ins FINAL WHERE state != 'forgotten' ORDER BY url
"""
_NEXT_MOMENT = """
SELECT toUInt32(greatest(now(), max(signed_in_at) + 1)) FROM {secrets}.sign_ins WHERE url = {url:String}
"""


def stored(store: Store) -> dict[str, SignIn]:
    """Return the sign-ins by masked URL, including those that have ended."""
    return {
        row["url"]: SignIn(grant=msgspec.json.decode(row.pop("tokens"), type=Grant), **row)
        for row in store.rows(_STORED)
    }


def listings(store: Store) -> dict[str, list[str]]:
    """Return the names of each endpoint that has had a sign-in, and is still listed.

    A name that stands for another source's server is left out.
    """
    return {url: names for url, names in store.stream(_LISTED)}


def begin(store: Store, url: str, grant: Grant, public: bool = False) -> None:
    """Store a new sign-in in place of any earlier one."""
    save(store, SignIn(url=url, signed_in_at=store.value(_NEXT_MOMENT, url=url), grant=grant, public=public))


def save(store: Store, sign_in: SignIn) -> None:
    """Store a revision of a sign-in. This has no effect if the store already holds a later version."""
    row = msgspec.structs.asdict(sign_in)
    row["tokens"] = msgspec.json.encode(row.pop("grant")).decode()
    store.insert("sign_ins", [row])


def forget(store: Store, urls: Collection[str]) -> None:
    """Remove the endpoints' sign-ins, and drop their tokens from the table."""
    for url in urls:
        row = {"url": url, "signed_in_at": store.value(_NEXT_MOMENT, url=url), "state": "forgotten"}
        store.insert("sign_ins", [row])
    if urls:
        store.execute("OPTIMIZE TABLE {secrets}.sign_ins FINAL")


def forget_unlisted(store: Store) -> None:
    """Remove the sign-ins of the endpoints that no list has any longer."""
    if urls := stored(store).keys():
        forget(store, urls - listings(store).keys())
