"""Provides `Buffer`, which holds data that a server has sent.

Past 128 KiB the data goes to a temporary file, which bounds our memory. `tempfile.SpooledTemporaryFile` does
the same, but is costly to create, and a check needs several buffers of which most stay empty.
"""

import io
import tempfile
import weakref
from typing import IO

_MEMORY_BYTES = 128 * 2**10


class Buffer:
    def __init__(self, data: bytes = b"") -> None:
        self.size = 0
        self._file: IO[bytes] = io.BytesIO()
        if data:
            self.write(data)

    def write(self, data: bytes) -> None:
        if self.size + len(data) > _MEMORY_BYTES and isinstance(self._file, io.BytesIO):
            file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, file.close)
            file.write(self.read())
            self._file = file
        self._file.seek(self.size)
        self.size += self._file.write(data)

    def read(self, start: int = 0, length: int = -1) -> bytes:
        self._file.seek(start)
        return self._file.read(length)
