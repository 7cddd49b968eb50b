"""The protocol's revisions. They are dates, so they compare as text."""

import re
from collections.abc import Iterable

from muster_core.records.check import NEWEST_PROTOCOL_VERSION

MODERN = NEWEST_PROTOCOL_VERSION
OFFERED = "2025-11-25"
KNOWN = frozenset({"2024-10-07", "2024-11-05", "2025-03-26", "2025-06-18", OFFERED})
OF_FRAGILE_PYTHON = frozenset({"2024-11-05", "2025-03-26"})
"""All that the Python SDK agreed to before 1.10."""
REVISION = re.compile(r"(?<![0-9])20[0-9]{2}-[0-9]{2}-[0-9]{2}(?![0-9T])")


def pick_modern(versions: Iterable[str]) -> str | None:
    """The modern revision nearest to the one that we know."""
    return min((version for version in versions if version >= MODERN), default=None)


def pick_older(versions: Iterable[str]) -> str | None:
    """What to offer a server that refused our first offer."""
    return max((version for version in versions if version in KNOWN and version < OFFERED), default=None)


def is_recent(version: str) -> bool:
    """Whether it came after the Python releases that one unexpected request crashes."""
    return bool(REVISION.fullmatch(version)) and version > max(OF_FRAGILE_PYTHON)
