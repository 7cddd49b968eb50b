"""Holds the data that a server has sent.

Past 128 KiB it goes to a temporary file, which bounds our memory.
"""

import os
import tempfile
import weakref
from typing import IO

_MEMORY_BYTES = 128 * 2**10


class Buffer:
    def __init__(self, data: bytes = b"") -> None:
        self.size = 0
        self._memory = bytearray()
        self._file: IO[bytes] | None = None
        self.write(data)

    def write(self, data: bytes) -> None:
        self.size += len(data)
        if self.size <= _MEMORY_BYTES:
            self._memory += data
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self._file.write(self._memory)
            self._memory = bytearray()
        self._file.write(data)

    def read(self, start: int = 0, length: int | None = None) -> bytes:
        length = self.size - start if length is None else length
        if self._file is None:
            return bytes(self._memory[start : start + length])
        self._file.flush()
        return os.pread(self._file.fileno(), length, start)
