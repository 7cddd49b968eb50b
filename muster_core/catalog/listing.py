"""Defines the stored record of a server in a list, and provides the key for masking secrets in URLs."""

import secrets
from datetime import datetime
from typing import TYPE_CHECKING, Literal

import msgspec

if TYPE_CHECKING:  # Reading a list of servers must not load the store's client.
    from muster_core.store.client import Store

Tier = Literal["standard", "slow"]


class Listing(msgspec.Struct, kw_only=True, gc=False):
    """A row of `listing_spans`, which records the period in which a file or registry listed a named URL.

    A row that ends (`retired_at`) when it begins (`added_at`), as a one-off scan's rows do, puts the server
    on record without giving it regular checks.
    """

    source: str
    listing: str
    url: str
    host: str
    provider: str
    tier: Tier = "standard"
    added_at: datetime
    retired_at: datetime | None = None
    provider_named: bool = False


def masking_key(store: "Store") -> bytes:
    """Return the store's secret key for masking URLs, and create the key on first use.

    If two processes create a key at the same time, both use the earlier one.
    """
    query = "SELECT key FROM {secrets}.masking_keys ORDER BY created_at, key LIMIT 1"
    if not store.rows(query):
        store.insert("masking_keys", [{"key": secrets.token_hex(32)}])
    return bytes.fromhex(store.value(query))
