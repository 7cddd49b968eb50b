"""Brings the catalog up to date when a file of servers is edited while the fleet runs.

A file is read again only when its content has changed, so whatever `muster targets` did in the meantime
stays. Nobody may be at the terminal to answer a question, so an edit that looks like a mistake is refused as
a whole, and the old list stays in use.
"""

import os
import shlex
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from hashlib import file_digest
from pathlib import Path
from typing import NamedTuple

from dispatcher.catalog.files.reading import PIPE, file_name, read_file
from dispatcher.catalog.sources import moves
from dispatcher.catalog.sources.intervals import require_room
from dispatcher.catalog.sources.source import Source
from muster.terminal.adding import say, tell_of_notices, write_additions
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.changes import Polled
from muster_core.store.client import Store
from muster_core.text import printable, some

SETTLE_SECONDS = 5
"""An edited file is read once it has stayed the same for this long, because it may be written in parts."""
_HEAD_BYTES = 2**20
_FILES = "SELECT source, synced_at FROM sources WHERE kind = 'file'"


class _Content(NamedTuple):
    """Identifies what a file holds. Both fields are empty if the file cannot be read."""

    digest: bytes = b""
    head: bytes = b""

    @classmethod
    def of(cls, path: Path) -> "_Content":
        with suppress(OSError, ValueError):
            if path.is_file():  # Opening a pipe would use up its content.
                with path.open("rb") as file:
                    head = file.read(_HEAD_BYTES)
                    file.seek(0)
                    return cls(file_digest(file, "sha256").digest(), head)
        return cls()

    def is_cut_from(self, whole: "_Content") -> bool:
        """Return whether this is the beginning of `whole`, and ends in the middle of a line."""
        text, rest = self.head.rstrip(b"\0"), whole.head[len(self.head) :].strip(b"\0")
        at_line_end = text.endswith((b"\n", b"\r")) or rest.startswith((b"\n", b"\r"))
        return bool(text and rest) and whole.head.startswith(self.head) and not at_line_end


@dataclass
class _File:
    """Holds what is known of one file of servers."""

    path: Path
    handled: _Content
    """The content that was last taken or refused."""
    taken: _Content = field(default_factory=_Content)
    """The content that the catalog has."""
    problems: Counter[str] = field(default_factory=Counter)
    """The mistakes in `taken`. They have been reported, and do not hold up a later edit."""
    refused: tuple[float, Counter[str]] | None = None
    """When the last edit was saved and what its mistakes were, if that edit was refused."""
    stamp: tuple[int, int, float] | None = None
    stamped_at: float = 0
    settled: bool = False
    synced: float = 0


class EditedLists:
    """Follows every file in the catalog, and syncs a file when its content has changed.

    `given` are the sources on the command line. Create this before reading them, so that no edit is missed.
    """

    def __init__(
        self, settings: Settings, given: Sequence[str], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._settings, self._clock = settings, clock
        self._files: dict[str, _File] = {}
        self._listed_in = cache(lambda store: Polled(store, lambda: [*store.stream(_FILES)]))
        for name in {*given} - {PIPE}:
            path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111 (Path's raises for an unknown user)
            content = _Content.of(path)
            self._files[file_name(name)] = _File(path, content, content)

    def began_with(self, sources: Sequence[Source]) -> None:
        """Note the mistakes that the files had when the fleet started."""
        for source in sources:
            if source.name in self._files:
                self._files[source.name].problems = _mistakes(source)

    def pick_up(self, store: Store) -> None:
        """Sync each file that has been edited and has settled. Call this every few seconds."""
        now = self._clock()
        for name, synced_at in self._listed_in(store)():
            synced = _seconds(synced_at)
            if name not in self._files:
                self._files[name] = _first_seen(Path(name), synced)
            file = self._files[name]
            if synced < file.synced:  # A restore has brought back an older catalog.
                file.handled, file.settled = _Content(), False
            file.synced = synced
            if (stamp := _stamp(file.path)) != file.stamp or not file.stamped_at:
                file.stamp, file.stamped_at, file.settled = stamp, now, False
            elif not file.settled and now - file.stamped_at >= SETTLE_SECONDS:
                if (content := _Content.of(file.path)) != file.handled:
                    self._sync(store, name, file, content, synced)
                file.settled = True

    def _sync(self, store: Store, name: str, file: _File, content: _Content, synced: float) -> None:
        """Sync one edited file, or say why the old list stays."""
        if file.refused and synced > file.refused[0]:
            file.problems = file.refused[1]  # The user has since added that edit by hand.
        saved, source = file.stamp[2] if file.stamp else time.time(), Source(name, "file")
        try:
            source = _read(name, file.path)
            if _stamp(file.path) != file.stamp:
                return
            [addition] = moves.compare(store, [source])
            changes = addition.own
            # If the user has added this edit by hand, their terminal may have had newer keys than ours.
            if not (
                synced > saved
                and not (changes.added or changes.changed or changes.retired or changes.labelled)
            ):
                self._vet(store, file, content, addition)
                self._take(store, addition, was_refused=bool(file.refused))
        except BadInput as error:
            say(f"{source.title} has changed, but the old list stays in use. {error}")
            file.refused = saved, _mistakes(source)
        else:
            file.taken, file.problems, file.refused = content, _mistakes(source), None
        file.handled = content

    def _vet(self, store: Store, file: _File, content: _Content, addition: moves.Addition) -> None:
        """Raise `BadInput` if an edit looks like a mistake, or asks for more checks than can be made."""
        source = addition.own.source
        command = f"`muster targets add {shlex.quote(source.title)}`"
        if content.is_cut_from(file.taken):
            raise BadInput(
                "It seems to be cut short. If its last line is complete, end it with a line break."
            )
        if new := _mistakes(source) - file.problems:
            lines = [line for line in source.problems if _without_place(line) in new]
            listed = "".join(f"\n  {line}" for line in lines[:10])
            raise BadInput(f"Correct it, or load its usable rows with {command}.{listed}")
        if large := addition.large:
            raise BadInput(f"The edit {large.loss}. If you mean that, run {command}.")
        require_room(store, [addition], self._settings)

    def _take(self, store: Store, addition: moves.Addition, was_refused: bool) -> None:
        changes = addition.own
        if not (changes.added or changes.altered or changes.retired):
            if was_refused:
                say(f"{changes.source.title} can be used again, and its servers are the same as before.")
            return
        tell_of_notices(changes.source)
        write_additions(store, [addition])
        if gone := sorted({name for name, _ in changes.retired} - {name for name, _ in changes.added}):
            say(f"{changes.source.title} no longer lists {some(gone)}.")
        if any(not (entry.every or changes.source.every) for entry in changes.added.values()):
            say("The new servers are checked from the next round on.")


def _read(name: str, path: Path) -> Source:
    """Read a file under the name that the catalog has for it, even if a link now leads somewhere else."""
    if not path.is_file():
        raise BadInput(f"There is no file {printable(str(path))} any more.")
    source = read_file(str(path))
    source.name = name
    if not source.entries:
        raise BadInput(" ".join(["It has no usable URL.", *source.problems[:1]]))
    return source


def _first_seen(path: Path, synced: float) -> _File:
    """Start to follow a file that `muster targets add` added. An edit since then is yet to be picked up."""
    content, stamp = _Content.of(path), _stamp(path)
    if stamp and stamp[2] > synced:
        return _File(path, _Content())
    file = _File(path, content, content)
    with suppress(BadInput):
        file.problems = _mistakes(_read(str(path), path))
    return file


def _stamp(path: Path) -> tuple[int, int, float] | None:
    """Return the file's inode, size and time of change, one of which differs after any kind of save."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_ctime
    return None


def _mistakes(source: Source) -> Counter[str]:
    return Counter(map(_without_place, source.problems))


def _without_place(problem: str) -> str:
    """Return a row's problem without its line number, which changes when a row is added above it."""
    return problem.partition(": ")[2]


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0
