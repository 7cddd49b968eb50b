"""Recognises a reply in which an earlier check found a whole, faultless and stored tool list."""

import hashlib

from muster_core import __version__
from workers.probe.steps.buffer import Buffer

KNOWN_LIST = Buffer()
"""Stands for the lines of such a list, which are then neither judged nor sorted again."""


class ReplyHasher:
    """A reply_hash is a reply's hash. It holds only for one release and one stored list."""

    def __init__(self, tool_hash: str, known: int | None) -> None:
        self.known = known
        self._salt = f"{__version__} {tool_hash}".encode()

    def of(self, reply: bytes, modern: bool) -> int:
        digest = hashlib.sha256(b"%s %d " % (self._salt, modern))
        digest.update(reply)
        return int.from_bytes(digest.digest()[:7])
