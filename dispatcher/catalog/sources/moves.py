"""Detects that a list of servers being added is a moved or copied version of a file added earlier.

The catalog knows a file by its path, so a moved file's servers would otherwise be listed twice. If the old
path is gone, the file was moved, and the old path is removed from the catalog. If the old path still exists,
the file was copied.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from dispatcher.catalog.files.reading import file_name
from dispatcher.catalog.sources import logins, removal, sync
from dispatcher.catalog.sources.labelling import Options, file_interval, stored_options
from dispatcher.catalog.sources.source import Entry, Source
from muster_core.catalog.spelling import Spelling
from muster_core.store.client import Store, sql

_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|[tnr])")


class Likeness(NamedTuple):
    """Says how many endpoints a file that is being added shares with a file that was added earlier."""

    share: float
    """The endpoints in common, as a share of the longer list."""
    file: str
    other: str
    endpoints: int
    """The number of endpoints that the other source lists."""
    common: int

    @property
    def mostly(self) -> bool:
        return self.share > 0.5


@dataclass
class Addition:
    """Holds what would change in the catalog if one list of servers were added.

    If the list is a file that was moved, this includes the changes from the file's earlier paths.
    """

    own: sync.Changes
    moved: list[sync.Changes] = field(default_factory=list)
    """The differences between the file and each old source that it replaces."""
    copies: list[Likeness] = field(default_factory=list)

    @property
    def large(self) -> sync.Changes | None:
        """Return the changes that would remove suspiciously many endpoints, or None if there are none.

        The file is compared first with what is stored under its own path, and then under each earlier path.
        """
        return next((changes for changes in (*self.moved, self.own) if changes.large), None)

    @property
    def net(self) -> sync.Changes:
        """Return the changes to show the operator, leaving out servers that merely moved with their file."""
        net = self.own
        for old in self.moved:
            net = replace(
                net,
                added={key: entry for key, entry in net.added.items() if key in old.added},
                changed=net.changed | old.changed,
                retired=net.retired | old.retired,
                labelled={key: one for key, one in net.labelled.items() if key not in net.added}
                | old.labelled,
                accessed={key: one for key, one in net.accessed.items() if key not in net.added}
                | old.accessed,
            )
        return net


def compare(store: Store, sources: Sequence[Source]) -> list[Addition]:
    """Work out what adding each list of servers would change, and which files were moved or copied.

    A file that is given no interval keeps the one that it had, under this path or an earlier one.
    """
    moved: defaultdict[str, list[str]] = defaultdict(list)
    copies: defaultdict[str, list[Likeness]] = defaultdict(list)
    taken = set()
    # Match the most similar files first, because files in several folders may have the same name.
    for like in sorted(_likenesses(store, sources), reverse=True):
        if not _is_gone(like.other):
            copies[like.file].append(like)
        elif like.other not in taken and (like.mostly or not moved[like.file]):
            taken.add(like.other)
            moved[like.file].append(like.other)
    additions = []
    for source in sources:
        earlier = moved[source.name]
        if source.every is None and source.kind == "file":
            intervals = (file_interval(store, name) for name in (source.name, *earlier))
            source = replace(source, every=next(filter(None, intervals), 0))
        old = [sync.compare(store, replace(source, name=name)) for name in earlier]
        additions.append(Addition(sync.compare(store, source), old, copies[source.name]))
    return additions


def add(store: Store, addition: Addition, now: datetime) -> None:
    """Write a list of servers to the catalog, and remove its earlier paths if the file was moved.

    The earlier paths are removed last, so an interrupted move loses no server, and repeating the command
    finishes the move.
    """
    own = addition.own
    spared = _listings_of_bad_rows(store, own.source, addition.moved)
    if addition.moved:
        had = {
            key: access
            for old in addition.moved
            for key, access in logins.stored_access(store, old.source.name).items()
        }
        own = replace(
            own,
            added=spared | own.added,
            accessed={key: had[key] for key in spared if key in had} | own.accessed,
            labelled=own.labelled | _kept_options(store, addition, spared),
        )
    sync.add(store, own, now)
    for old in addition.moved:
        removal.end(store, old.source, now)


def _kept_options(store: Store, addition: Addition, spared: dict[sync.Key, Entry]) -> dict[sync.Key, Options]:
    """Return the options to carry over from a moved file's old path, for rows that have become unreadable.

    A mistake in a row or in its `labels` cell then does not erase what the row used to say.
    """
    own, kept = addition.own, {}
    for old in addition.moved:
        for key, options in stored_options(store, old.source.name).items():
            if key in spared:
                kept[key] = options
            elif key in own.added and own.added[key].labels is None:
                kept[key] = own.labelled.get(key, Options())._replace(labels=options.labels)
    return kept


def _likenesses(store: Store, sources: Sequence[Source]) -> Iterator[Likeness]:
    """Yield each earlier file that resembles a file being added, and so may be its original.

    Two files resemble each other if they share most endpoints, or have the same name and share some.
    """
    files = [source for source in sources if source.kind == "file"]
    sizes = {
        row["source"]: row["endpoints"]
        for row in (store.rows(sql(__package__, "sources")) if files else ())
        if row["kind"] == "file" and all(row["source"] != file.name for file in files)
    }
    for file in files if sizes else ():
        spelling = Spelling(store)
        urls = {url for _, url in sync.masked_entries(file, spelling)} | {*map(spelling.of_url, file.spared)}
        listed = store.stream(sql(__package__, "urls_of_sources"), sources=list(sizes))
        for other, common in Counter(source for source, url in listed if url in urls).items():
            like = Likeness(common / max(len(urls), sizes[other]), file.name, other, sizes[other], common)
            if like.mostly or Path(other).name == Path(file.name).name:
                yield like


def _is_gone(name: str) -> bool:
    """Return whether the path of a file that was added earlier is missing or has become a link.

    An unreadable path counts as present.
    """
    # A source's name has invisible characters escaped, so try the path both escaped and unescaped.
    for path in {name, _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), name)}:
        try:
            Path(path).stat()
        except (FileNotFoundError, NotADirectoryError, ValueError):
            continue
        except OSError:
            return False
        if file_name(path) == name:
            return False
    return True


def _listings_of_bad_rows(store: Store, file: Source, moved: list[sync.Changes]) -> dict[sync.Key, Entry]:
    """Return the servers stored under a moved file's old path whose rows have a mistake in the new file.

    The caller carries them over to the new path, so that a typo does not stop a server's checks.
    """
    if not (moved and (file.spared or file.spared_names)):
        return {}
    urls = {*map(Spelling(store).of_url, file.spared)}

    def listings(source: Source) -> dict[sync.Key, Entry]:
        rows = store.stream(sql(__package__, "live_listings"), source=source.name)
        return {
            (listing, url): Entry(url, listing, tier, provider if named else "")
            for listing, url, _, provider, named, tier, _ in rows
            if url in urls or listing in file.spared_names
        }

    own = listings(file)
    return {key: entry for old in moved for key, entry in listings(old.source).items() if key not in own}
