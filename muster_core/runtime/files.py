"""Writes files so that a reader never finds one half written, and raises the limit on open files."""

import os
import resource
from contextlib import suppress
from pathlib import Path

_SOCKETS = 24_000


def allow_many_sockets() -> None:
    """Raise this process's limit on open files.

    The usual limit of 1,024 is too low, because sockets pile up when no server answers.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _SOCKETS if hard == resource.RLIM_INFINITY else min(_SOCKETS, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def write_whole(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Replace a file's content in one step, so that a full disk or a power cut leaves the old content intact.

    If the file already has this content, nothing is written.
    """
    with suppress(FileNotFoundError):
        if path.stat().st_size == len(content) and path.read_bytes() == content:
            return
    draft = path.with_name(f"{path.name}.{os.getpid()}.draft")
    try:
        draft.touch(mode)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None
    # Sync the folder too, so that the rename reaches the disk. Some file systems do not support this.
    with suppress(OSError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
