"""Defines how a listing is stored, and provides the store's key for masking URLs."""

import secrets
from datetime import datetime
from typing import Literal

import msgspec

from muster_core.store.client import Store

Tier = Literal["standard", "slow"]


class Listing(msgspec.Struct, kw_only=True, gc=False):
    """A row of `listing_spans`, which records the period in which a source listed a URL under a name.

    A row whose `retired_at` equals its `added_at`, such as a scan's, is only history and is never scheduled.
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


def masking_key(store: Store) -> bytes:
    """Return the store's secret key for masking URLs, and create the key on first use.

    If two processes create a key at the same time, both use the earlier one.
    """
    query = "SELECT key FROM {secrets}.masking_keys ORDER BY created_at, key LIMIT 1"
    if not store.rows(query):
        store.insert("masking_keys", [{"key": secrets.token_hex(32)}])
    return bytes.fromhex(store.value(query))
