"""Lists the versions of the MCP protocol.

They are dates such as "2025-11-25", so they can be compared as text.
"""

import re
from collections.abc import Iterable

from muster_core.records.check import NEWEST_PROTOCOL_VERSION

MODERN = NEWEST_PROTOCOL_VERSION
OFFERED = "2025-11-25"
KNOWN = frozenset({"2024-10-07", "2024-11-05", "2025-03-26", "2025-06-18", OFFERED})
OF_FRAGILE_PYTHON = frozenset({"2024-11-05", "2025-03-26"})
"""The Python SDK before 1.10, which some requests crash, agreed only to these versions."""
REVISION = re.compile(r"(?<![0-9])20[0-9]{2}-[0-9]{2}-[0-9]{2}(?![0-9T])")


def pick_modern(versions: Iterable[str]) -> str | None:
    """Return the oldest of these MCP versions that is 2026-07-28 or later, or None if there is none."""
    return min((version for version in versions if version >= MODERN), default=None)


def pick_older(versions: Iterable[str]) -> str | None:
    """Return the newest of these versions that we can offer after the server refused our first offer."""
    return max((version for version in versions if version in KNOWN and version < OFFERED), default=None)


def is_recent(version: str) -> bool:
    """Return whether this protocol version is too new for the Python SDKs that odd requests can crash."""
    return bool(REVISION.fullmatch(version)) and version > max(OF_FRAGILE_PYTHON)
