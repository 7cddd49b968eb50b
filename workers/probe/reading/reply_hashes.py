"""Recognises an unchanged `tools/list` reply, so that a check can skip the work on its tools.

When a check finds a whole tool list that is stored already and has nothing wrong with it, the reply's hash is
passed to the server's next check (`Job.tool_seal`). If that check gets a reply with the same hash, the tools
are not validated, sorted or hashed again.
"""

import hashlib

from muster_core import __version__
from workers.probe.steps.buffer import Buffer

KNOWN_LIST = Buffer()
"""This empty marker stands in for a server's tools when its reply is the same as in the previous check."""


class ReplyHasher:
    """Hashes `tools/list` replies, to be compared with the `known` hash from an earlier check.

    The hash also covers Muster's version and the stored list's hash, so a change in either forces a full
    read.
    """

    def __init__(self, tool_hash: str, known: int | None) -> None:
        self.known = known
        self._salt = f"{__version__} {tool_hash}".encode()

    def of(self, reply: bytes, modern: bool) -> int:
        digest = hashlib.sha256(b"%s %d " % (self._salt, modern))
        digest.update(reply)
        return int.from_bytes(digest.digest()[:7])
