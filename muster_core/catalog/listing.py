"""The catalog's stored record, and the key that masks its URLs."""

import secrets
from datetime import datetime
from typing import Literal

import msgspec

from muster_core.store.client import Store

Tier = Literal["standard", "slow"]


class Listing(msgspec.Struct, kw_only=True, gc=False):
    """A row of `listing_spans`. A listing that is retired as it is added is history, and never scheduled."""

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
    """The store's own key, made on first use. Should two be made at once, the earlier one wins."""
    query = "SELECT key FROM {secrets}.masking_keys ORDER BY created_at, key LIMIT 1"
    if not store.rows(query):
        store.insert("masking_keys", [{"key": secrets.token_hex(32)}])
    return bytes.fromhex(store.value(query))
