"""Runs a stdio server, and afterwards ends it and every process that it started.

Only one server may run at a time, because each new child of this process is taken to be the server's.
"""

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
    """Describes how to start a stdio server: its command line, its variables and its working folder."""

    words: list[str]
    variables: dict[str, str]
    """The environment variables that a config file sets, in addition to those that are inherited."""
    folder: str | None = None


@dataclass
class Run:
    """Collects what one run of a server showed apart from its MCP messages. Secrets are not yet masked."""

    stderr: bytearray = field(default_factory=bytearray)
    """The last lines that the server wrote to standard error."""
    stray: list[bytes] = field(default_factory=list)
    """The lines on standard output that were not MCP messages."""
    exit_code: int | None = None
    """The exit code, if the server ended before it was asked to. A negative number stands for a signal."""
    refusal: OSError | None = None
    """The error from the system, if the server could not be started."""


class _Tail(asyncio.Protocol):
    """Reads a pipe, and keeps only the last lines that came through it."""

    def __init__(self, kept: bytearray) -> None:
        self.closed = asyncio.Event()
        self._kept = kept

    def data_received(self, data: bytes) -> None:
        self._kept += data
        if len(self._kept) > EXCERPT_BYTES:
            # Drop whole lines, because half of a secret would not be recognised and masked.
            cut = self._kept.find(b"\n", len(self._kept) - EXCERPT_BYTES)
            del self._kept[: cut + 1 if cut >= 0 else len(self._kept)]

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


@asynccontextmanager
async def running(program: Program, inherited: dict[str, str], run: Run) -> AsyncIterator[Pipes]:
    """Start the program and yield its pipes, recording its other output in `run`.

    If the program cannot be started, the pipes behave as if it had closed its standard output at once.
    """
    loop, earlier_children = asyncio.get_running_loop(), psutil.Process().children()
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
        family = _started_since(earlier_children)
        stdin.close()
        await _exit_code(process, _GRACE_SECONDS)
        _end(process, family)
        with suppress(TimeoutError):
            await asyncio.wait_for(tail.closed.wait(), _GRACE_SECONDS)
    finally:
        _end(process, _started_since(earlier_children))
        _adopt_orphans(False)
        for transport in transports:
            transport.close()


async def _exit_code(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    """Wait up to `seconds` for the process to end, and return its exit code, or None if it still runs."""
    with suppress(subprocess.TimeoutExpired):
        await asyncio.to_thread(process.wait, seconds)
    return process.returncode


def _adopt_orphans(adopt: bool) -> None:
    """Have Linux make this process the parent of any descendant whose own parent exits.

    A daemon that the server starts can then be found and ended, even if it has left its process group.
    """
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(adopt), 0, 0, 0)


def _started_since(earlier_children: list[psutil.Process]) -> list[psutil.Process]:
    """Return the child processes that are not among `earlier_children`, with all their descendants."""
    family = []
    for child in set(psutil.Process().children()).difference(earlier_children):
        with suppress(psutil.Error):
            family += [child, *child.children(recursive=True)]
    return family


def _end(process: subprocess.Popen[bytes], family: list[psutil.Process]) -> None:
    """End the server and the processes that it started, first with SIGTERM and then with SIGKILL.

    This function blocks on purpose, so that cancelling the check cannot leave a process running.
    """
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        for member in family:
            with suppress(psutil.Error):
                member.send_signal(number)
        _, family = psutil.wait_procs(family, _GRACE_SECONDS)
    process.poll()
