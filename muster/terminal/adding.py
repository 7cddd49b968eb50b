"""Reads lists of servers, adds them to the catalog, and tells the user what changed on standard error."""

import shlex
import sys
from collections.abc import Sequence

import click

from dispatcher.catalog.files.reading import PIPE, read_file
from dispatcher.catalog.sources import moves, sign_ins, sync
from dispatcher.catalog.sources.intervals import require_room
from dispatcher.catalog.sources.registry import OFFICIAL, is_registry, registry_source, walk
from dispatcher.catalog.sources.source import Source
from muster_core.errors import BadInput, MusterError
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql
from muster_core.store.clocks import trusted_now
from muster_core.text import counted, printable

_PAGES_PER_LINE = 10
_EXAMPLES = 10


def read_sources(settings: Settings, names: Sequence[str], every: int | None = None) -> list[Source]:
    """Read the servers in each named file or registry, report any problems, and return the lists.

    Files are read first, so that a misspelt path is reported before the long wait for a registry. `every` is
    the interval for servers that have none of their own.
    """
    if every and any(map(is_registry, names)):
        raise BadInput(
            "A registry's servers cannot be given an interval, and a URL here names a registry. Put the "
            "servers that you want to watch in a file, one URL a line."
        )
    sources: dict[str, Source] = {}
    for given in sorted(dict.fromkeys(names), key=is_registry):
        source = registry_source(given) if is_registry(given) else read_file(given)
        source.every = every
        if source.name in sources and source.name != PIPE:
            continue
        if source.kind == "registry":
            _walk(source, settings)
        _report(source)
        if sources.setdefault(source.name, source) is not source:
            sources[PIPE].entries += source.entries
    return list(sources.values())


def add_sources(
    store: Store, sources: Sequence[Source], settings: Settings | None = None, *, yes: bool = False
) -> None:
    """Make the catalog match the given lists of servers, and say what changed.

    If that would remove a large part of a list, the user is asked first, unless `yes` is set. Nothing is
    written until the user has agreed for every list. With `settings`, intervals that their host rate
    cannot keep are refused.
    """
    additions = moves.compare(store, sources)
    if settings:
        require_room(store, additions, settings)
    for addition in additions:
        if (large := addition.large) and not yes:
            moved = "" if large is addition.own else f", which seems to be {large.source.title} moved,"
            ask(
                f"Syncing {addition.own.source.title}{moved} {large.loss}.",
                "See which with `muster targets add --dry-run SOURCE`, "
                "and agree with `muster targets add --yes SOURCE`.",
            )
    write_additions(store, additions)


def write_additions(store: Store, additions: Sequence[moves.Addition]) -> None:
    """Write lists of servers to the catalog, and say what changed."""
    for addition in additions:
        moves.add(store, addition, trusted_now(store))
        say(summary(addition.net))
        tell_of_other_paths(addition, "has ended")
        tell_of_masks(addition.own)
        _tell_of_privacy(store, addition.own)
    # This comes after all the lists, so that a server keeps its sign-in when it moves from one to another.
    sign_ins.forget_unlisted(store)
    for addition in additions:
        _tell_of_taken_names(store, addition.own.source)


def tell_of_masks(changes: sync.Changes) -> None:
    """Tell the user which of the added URLs had a part masked because it looks like a key."""
    masked = sorted({url for (_, url), entry in changes.added.items() if entry.url != url})
    if masked:
        say(f"{changes.source.title}: masked what looks like a key in {counted(len(masked), 'URL')}:")
        say(
            "\n".join(f"  {printable(url)}" for url in masked[:_EXAMPLES])
            + "\n  …" * (len(masked) > _EXAMPLES)
        )


def _tell_of_privacy(store: Store, changes: sync.Changes) -> None:
    """Tell the user how many of the added or changed endpoints will be kept private."""
    touched = {url for _, url in (*changes.added, *changes.accessed)}
    if private := sum(url in touched for (url,) in store.stream("SELECT url FROM private_urls")):
        say(f"{changes.source.title}: {counted(private, 'endpoint')} will be kept private.")


def _tell_of_taken_names(store: Store, source: Source) -> None:
    """Warn about each server name in this list that another list already uses for a different server."""
    taken = store.rows(sql("dispatcher.catalog.sources", "taken_names"), source=source.name)
    for row in taken[:_EXAMPLES]:
        say(
            printable(f"{source.title}: the name {row['listing']} belongs to {row['owner']}, so it does not ")
            + f"stand for {printable(row['url'])}. Look that server up by its URL, or give it another name."
        )
    if len(taken) > _EXAMPLES:
        say(f"{source.title}: and {counted(len(taken) - _EXAMPLES, 'more such name')}.")


def tell_of_other_paths(addition: moves.Addition, ends: str) -> None:
    """Tell the user if the file seems to be a moved, renamed or copied version of one added earlier.

    `ends` says what happens to the earlier file's entry in the catalog: "has ended", or "would end" in a dry
    run.
    """
    title = addition.own.source.title
    for old in addition.moved:
        say(f"{title} was moved or renamed from {old.source.title}, so that source {ends}.")
    for copy in addition.copies:
        extra = f", {copy.endpoints - copy.common:,} of them not in this file" * (
            copy.endpoints > copy.common
        )
        say(
            f"{title} looks like a copy of {copy.other}, which still schedules "
            f"{counted(copy.endpoints, 'endpoint')}{extra}. "
            f"To end that source: muster targets remove {shlex.quote(copy.other)}"
        )


def summary(changes: sync.Changes) -> str:
    """Return one line that counts the servers that were added to, changed in and removed from a list."""
    return (
        f"{changes.source.title}: {counted(changes.endpoints, 'endpoint')}; "
        f"{counted(len(changes.added), 'listing')} added, {len(changes.altered):,} changed, "
        f"{len(changes.retired):,} retired."
    )


def say(line: str) -> None:
    """Print a line on standard error, which leaves standard output free for data."""
    click.echo(line, err=True)


def ask(warning: str, cure: str) -> None:
    """Ask the user whether to go on despite the warning.

    If the user declines, or there is no terminal to ask at, raise an error that ends with `cure`.
    """
    if not (sys.stdin.isatty() and click.confirm(f"{warning} Go on?", err=True)):
        raise MusterError(f"{warning} Nothing was changed. {cure}")


def _walk(source: Source, settings: Settings) -> None:
    """Read every page of a registry into `source`, and show the progress."""

    def progress(page: int) -> None:
        if page == 1 or page % _PAGES_PER_LINE == 0 or sys.stderr.isatty():
            line = f"{source.title}: page {page:,}, {counted(len(source.entries), 'URL')} so far"
            click.echo(line + ("\r" if sys.stderr.isatty() else "\n"), err=True, nl=False)

    say(f"Reading {source.title}, a page at a time.")
    walk(source, settings, on_page=progress, on_wait=lambda why: say(f"{source.title}: {why}"))
    if source.failure and not source.entries:
        cure = (
            "Check this machine's network, or try again later."
            if source.name == OFFICIAL
            else "Check the URL, or try again later. A URL here names a registry; "
            "give a server's own URL in a file, or as `echo URL | muster targets add -`."
        )
        raise BadInput(f"Cannot read {source.title}: {source.failure}. {cure}")
    if source.failure:
        say(f"{source.title}: reading stopped at {source.failure}. The earlier pages are used.")


def tell_of_notices(source: Source) -> None:
    """Print the notices and bad rows found in a list of servers."""
    for line in source.notices + source.problems:
        say(f"{source.title}, {line}")
    if unnamed := source.problem_count - len(source.problems):
        say(f"{source.title}: and {counted(unnamed, 'more bad row')}.")
    if source.templates:
        say(f"{source.title}: skipped {counted(source.templates, 'URL template')} without a default.")


def _report(source: Source) -> None:
    """Print what was found wrong in a list of servers. Raise `BadInput` if it has no usable URL."""
    tell_of_notices(source)
    if not source.entries:
        cure = (
            "Check that it is the right registry."
            if source.kind == "registry"
            else "Give one URL a line, such as https://mcp.example.com/mcp, or a CSV file with a url column."
        )
        raise BadInput(f"There is no usable URL in {source.title}. {cure}")
