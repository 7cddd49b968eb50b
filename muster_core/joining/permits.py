"""Permits, which prove that the dispatcher gave a check to a region.

The dispatcher signs each job of a joined region with a key that only the centre knows. The worker sends the
signature back with the job's rows, and the gateway stores a row only if the signature fits it. Nothing has
to be looked up, so rows that waited in a spool for days are still accepted.
"""

import hashlib
from typing import Generic, TypeVar

import msgspec

Row = TypeVar("Row")


class Permitted(msgspec.Struct, Generic[Row]):
    """Wraps a row that a remote worker uploads, with the signature proving that it was given that check."""

    permit: str
    attempt: int
    row: Row


def permit_for(key: str, url: str, round: int, attempt: int) -> str:
    """Sign one try of one endpoint in one round, with the region's key."""
    return hashlib.blake2b(f"{round} {attempt} {url}".encode(), key=key.encode(), digest_size=12).hexdigest()
