"""Runs a program, and ends it with all that it started. Only one program may run at a time."""

import asyncio
import ctypes
import errno
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import psutil

from workers.probe import EXCERPT_BYTES, Pipes

_GRACE_SECONDS = 1
_PR_SET_CHILD_SUBREAPER = 36


class Program(NamedTuple):
    words: list[str]
    variables: dict[str, str]
    """What a config file sets, beyond the environment that is inherited."""
    folder: str | None = None


@dataclass
class Run:
    """What one run showed outside the conversation. Nothing in it is masked."""

    stderr: bytearray = field(default_factory=bytearray)
    """Its end."""
    stray: list[bytes] = field(default_factory=list)
    exit_code: int | None = None
    """Set if it ended before it was asked to. A signal's number is negative."""
    refusal: OSError | None = None
    """Why it could not be started."""


class _Tail(asyncio.Protocol):
    def __init__(self, kept: bytearray) -> None:
        self.closed = asyncio.Event()
        self._kept = kept

    def data_received(self, data: bytes) -> None:
        self._kept += data
        if len(self._kept) > EXCERPT_BYTES:
            # Whole lines go, so that no half of a secret stays.
            cut = self._kept.find(b"\n", len(self._kept) - EXCERPT_BYTES)
            del self._kept[: cut + 1 if cut >= 0 else len(self._kept)]

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


@asynccontextmanager
async def running(program: Program, inherited: dict[str, str], run: Run) -> AsyncIterator[Pipes]:
    """A program that cannot be started looks like one that has closed its stdout."""
    loop, strangers = asyncio.get_running_loop(), psutil.Process().children()
    pipe, stdout, tail = subprocess.PIPE, asyncio.StreamReader(), _Tail(run.stderr)
    _adopt_orphans(True)
    try:
        process = subprocess.Popen(
            program.words,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=program.folder,
            env=inherited | program.variables,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        _adopt_orphans(False)
        run.refusal = error if isinstance(error, OSError) else OSError(errno.EINVAL, str(error))
        stdout.feed_eof()
        yield Pipes(stdout, lambda _: None, run.stray)
        return
    transports: list[asyncio.BaseTransport] = []
    try:
        stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        transports.append(stdin)
        for source, protocol in (
            (process.stdout, asyncio.StreamReaderProtocol(stdout)),
            (process.stderr, tail),
        ):
            transports.append((await loop.connect_read_pipe(lambda p=protocol: p, source))[0])  # type: ignore[misc]
        yield Pipes(stdout, lambda data: None if stdin.is_closing() else stdin.write(data), run.stray)

        run.exit_code = await _exit_code(process, _GRACE_SECONDS if stdout.at_eof() else 0)
        family = _started_since(strangers)
        stdin.close()
        await _exit_code(process, _GRACE_SECONDS)
        _end(process, family)
        with suppress(TimeoutError):
            await asyncio.wait_for(tail.closed.wait(), _GRACE_SECONDS)
    finally:
        _end(process, _started_since(strangers))
        _adopt_orphans(False)
        for transport in transports:
            transport.close()


async def _exit_code(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    with suppress(subprocess.TimeoutExpired):
        await asyncio.to_thread(process.wait, seconds)
    return process.returncode


def _adopt_orphans(adopt: bool) -> None:
    """So that a daemon which has left its parent and its process group is still found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(adopt), 0, 0, 0)


def _started_since(strangers: list[psutil.Process]) -> list[psutil.Process]:
    family = []
    for child in set(psutil.Process().children()).difference(strangers):
        with suppress(psutil.Error):
            family += [child, *child.children(recursive=True)]
    return family


def _end(process: subprocess.Popen[bytes], family: list[psutil.Process]) -> None:
    """It blocks, so that no cancellation can cut it short."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        for member in family:
            with suppress(psutil.Error):
                member.send_signal(number)
        _, family = psutil.wait_procs(family, _GRACE_SECONDS)
    process.poll()
