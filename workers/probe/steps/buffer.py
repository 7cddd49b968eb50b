"""Provides `Buffer`, which holds data that a server has sent.

Past 128 KiB the data goes to a temporary file, which bounds our memory.
"""

import tempfile
import weakref

_MEMORY_BYTES = 128 * 2**10


class Buffer:
    def __init__(self, data: bytes = b"") -> None:
        self.size = 0
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.write(data)

    def write(self, data: bytes) -> None:
        self._file.seek(self.size)
        self.size += self._file.write(data)

    def read(self, start: int = 0, length: int = -1) -> bytes:
        self._file.seek(start)
        return self._file.read(length)
