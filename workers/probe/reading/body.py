"""Reads a response's body up to a size limit, undoing any compression."""

import asyncio
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import brotli

from workers.probe.clients.official import ACCEPT_ENCODING
from workers.probe.net.connection import SLICE_BYTES
from workers.probe.net.response import RawResponse
from workers.probe.steps import limits
from workers.probe.steps.buffer import Buffer
from workers.probe.steps.clock import Clock
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import EXCERPT_BYTES, Step

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_GZIP_MAGIC = b"\x1f\x8b"


class Body:
    """Reads the body of one response, and decompresses it if necessary.

    A decompressor can take many megabytes, so none is kept while we wait for the server. Instead the
    compressed bytes are collected, and decompressed from the start when the body ends or a short time has
    passed.
    """

    def __init__(self, incoming: RawResponse, step: Step, clock: Clock) -> None:
        self._incoming = incoming
        self._step = step
        self._clock = clock
        self._size = 0
        named = step.headers.get("content-encoding", "").lower().replace(",", " ").split()
        self._codings = [coding for coding in named if coding in _EXPANDERS]
        if self._codings:
            step.note(*["mixed_codings"] * (named != self._codings))
            step.note(*("unasked_coding" for coding in self._codings if coding not in ACCEPT_ENCODING))
        self._packed = Buffer()
        self._expanded = Buffer()
        self._expanded_from = 0
        self._pause = 0.05

    async def read(self) -> bytes:
        """Return the next part of the decompressed body, or empty bytes at its end."""
        if self._size > SLICE_BYTES:
            await self._clock.let_others_run()
        data = await (self._read_expanded() if self._codings else self._incoming.read())
        self._step.note(*self._incoming.quirks)
        if self._size < EXCERPT_BYTES:
            self._step.excerpt += data[: EXCERPT_BYTES - self._size]
        self._size += len(data)
        if self._size > limits.BODY_BYTES:
            raise Failure("too_large", "the reply")
        return data

    async def _read_expanded(self) -> bytes:
        while self._expanded.size <= self._size:
            if self._packed.size == self._expanded_from and not await self._await_more():
                return b""
            with suppress(TimeoutError, Failure):
                async with asyncio.timeout(self._pause):
                    while await self._collect():
                        await self._clock.let_others_run()
            if self._packed.size > limits.BODY_BYTES:
                raise Failure("too_large", "the reply")
            await self._clock.let_others_run(to_expand=True)
            self._expanded = Buffer(expand(self._packed.read(), self._codings))
            self._expanded_from = self._packed.size
            # Each expansion starts from the beginning, so the pause between them grows with their cost.
            self._pause += self._expanded.size / limits.BODY_BYTES
        return self._expanded.read(self._size, SLICE_BYTES)

    async def _await_more(self) -> bool:
        """Wait for more compressed data, and return False at the end of the body.

        For gzip, this also notes a missing end or several members, which some clients reject.
        """
        if self._codings != ["gzip"] or not self._packed.size:
            return await self._collect()
        size = self._expanded.size
        whole = self._packed.read(max(0, self._packed.size - 4)) == size.to_bytes(4, "little")
        if whole and not self._incoming.complete and self._step.headers.get("content-length") == str(size):
            raise Failure("invalid_http", "Content-Length is that of the body before compression")
        if await self._collect():
            return True
        if not whole:
            first = zlib.decompressobj(31)
            first.decompress(self._packed.read(), limits.BODY_BYTES)
            self._step.note(*["gzip_members"] * first.unused_data.startswith(_GZIP_MAGIC))
            self._step.note(*["gzip_cut"] * (not first.eof))
        return False

    async def _collect(self) -> bool:
        data = await self._incoming.read()
        self._packed.write(data)
        return bool(data)


def expand(data: bytes, codings: list[str]) -> bytes:
    """Decompress as much of the data as is possible so far, undoing the last content encoding first."""
    if len(codings) > 2:
        raise Failure("invalid_http", "too many content encodings")
    for coding in reversed(codings):
        try:
            data = _EXPANDERS[coding](data, limits.BODY_BYTES + 1)
        except (zlib.error, brotli.error, zstd.ZstdError):
            raise Failure("invalid_http", f"the body is not valid {coding}") from None
        if len(data) > limits.BODY_BYTES:
            raise Failure("too_large", "the reply, once decompressed")
    return data


def _deflate(data: bytes, most: int) -> bytes:
    # Servers send `deflate` both with and without zlib's wrapper.
    wrapped = data[:1] != b"" and data[0] & 0x0F == 8
    return zlib.decompressobj(15 if wrapped else -15).decompress(data, most)


def _frames(start: Callable[[], Any], data: bytes, most: int, magic: bytes = b"") -> bytes:
    """Decompress frames that follow one another, up to `most` bytes. A stream may have one frame per event.

    Data after a frame is ignored unless it begins with `magic`.
    """
    expanded = bytearray()
    copied = 0
    while data and len(expanded) < most:
        frame = start()
        expanded += frame.decompress(data, most - len(expanded))
        data = frame.unused_data if frame.unused_data.startswith(magic) else b""
        copied += len(data) + SLICE_BYTES
        if copied > limits.EVENTS * SLICE_BYTES:
            raise Failure("too_large", "too many compressed frames")
    return bytes(expanded)


def _gzip(data: bytes, most: int) -> bytes:
    return _frames(lambda: zlib.decompressobj(31), data, most, _GZIP_MAGIC)


_EXPANDERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": lambda data, most: brotli.Decompressor().process(data, output_buffer_limit=most),
    "zstd": lambda data, most: _frames(zstd.ZstdDecompressor, data, most),
}
