"""Defines `muster targets`, which adds, lists, removes and opts out the endpoints of the catalog."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import click
import msgspec

from dispatcher.catalog.files.reading import PIPE, piped_urls
from dispatcher.catalog.files.watch_cells import read_interval
from dispatcher.catalog.opt_outs import OptOuts, host_in, set_opt_outs, target_of
from dispatcher.catalog.sources import moves, removal
from dispatcher.catalog.sources.source import Source
from muster.cli import with_settings
from muster.local.services import open_reader, open_store, store_urls
from muster.terminal.adding import (
    add_sources,
    ask,
    read_sources,
    say,
    summary,
    tell_of_masks,
    tell_of_other_paths,
)
from muster.terminal.dry_run import preview_additions
from muster.terminal.hindrances import hindrance, watched_servers
from muster_core.durations import in_short
from muster_core.errors import BadInput, MusterError, StoreRefused
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql
from muster_core.store.clocks import trusted_now
from muster_core.text import counted, printable

_ENDPOINT_FIELDS = ("url", "host", "provider", "tier", "listings", "sources", "opted_out")
_NO_OPTIONS: dict[str, Any] = {"every": 0, "slower_than": 0, "labels": []}
_RECENTLY = timedelta(minutes=5)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print a JSON list of objects.")


@click.group("targets")
def command() -> None:
    """Add, list or remove the servers that are checked.

    Muster keeps their URLs, called endpoints, in its catalog. Each endpoint comes from a source, which is
    a file or a registry.
    """


@command.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "--every",
    metavar="TIME",
    help="Watch these servers at this interval, such as 30s, unless a row has an `every` of its own. "
    "A file keeps the interval until you give another, or `off`.",
)
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before many of a source's servers are retired.")
@with_settings("host_rate")
def add(settings: Settings, sources: Sequence[str], every: str | None, dry_run: bool, yes: bool) -> None:
    """Add the servers of each SOURCE, or bring an earlier source up to date.

    A SOURCE is a file, - for standard input, a registry's URL, or the word `registry` for the official MCP
    registry. Servers that a source no longer lists are retired, which means that their checks stop.

    A file can hold one URL a line, a registry's saved reply, or a table in CSV, Excel or Markdown. A table
    needs a url column, and may have name, every, slower_than, tier, provider and labels columns.
    """
    seconds = None if every is None else 0 if every.lower() == "off" else read_interval(every, "--every")
    read = read_sources(settings, sources, seconds)
    if dry_run:
        for addition in preview_additions(settings, read):
            _preview(addition)
    else:
        with open_store(settings) as store:
            add_sources(store, read, settings, yes=yes)
            _tell_of_hindrances(store, read, settings)
    if any(source.failure for source in read):
        raise MusterError("A registry was read only in part, so no server was retired. Run this again later.")


@command.command("list")
@_json_option
@click.option("--all", "everything", is_flag=True, help="Include endpoints that are opted out.")
@click.option("--sources", is_flag=True, help="List the sources, with their last complete sync.")
@with_settings()
def list_(settings: Settings, as_json: bool, everything: bool, sources: bool) -> None:
    """List the endpoints that are checked, with secrets masked."""
    with open_reader(settings) as store:
        if sources:
            columns = ["source", "endpoints", "synced_at", "state", "problem"]
            count = _show(store.rows(sql("dispatcher.catalog.sources", "sources")), columns, as_json)
            say(f"{counted(count, 'source')}.")
            return
        stream = store.stream(sql("dispatcher.catalog", "listed_endpoints"))
        rows = (dict(zip(_ENDPOINT_FIELDS, row, strict=True)) for row in stream if everything or not row[-1])
        columns = ["url", "tier", "provider", *["opted_out"] * everything, "listings"]
        options = _options(settings)
        if used := [name for name in _NO_OPTIONS if any(given[name] for given in options.values())]:
            rows = (row | _in_use(options.get(row["url"], _NO_OPTIONS), used, as_json) for row in rows)
            columns += used
        count = _show(rows, columns, as_json)
    say(f"{counted(count, 'endpoint')}." if count else "No endpoints. Add some: muster targets add SOURCE")


@command.command()
@click.argument("names", metavar="SOURCE_OR_URL...", nargs=-1, required=True)
@click.option("--yes", "-y", is_flag=True, help="Do not ask before removing everything from standard input.")
@with_settings()
def remove(settings: Settings, names: Sequence[str], yes: bool) -> None:
    """Stop checking a source or an endpoint, but keep its history.

    With -, the URLs on standard input are removed. If standard input holds no URL, everything that was
    ever added from standard input is removed.

    An endpoint comes back if you add its source again. To keep it out for good, use opt-out.
    """
    piped = piped_urls() if PIPE in names else []
    with open_store(settings) as store:
        removals = {
            name: removal.find_endpoints(store, piped)
            if piped and name == PIPE
            else removal.find(store, name)
            for name in names
        }
        if PIPE in names and not piped and not yes:
            count = counted(removals[PIPE].endpoints, "endpoint")
            ask(
                f"This would remove everything that was added from standard input: {count}.",
                "Agree with --yes, or remove only some: `echo URL | muster targets remove -`.",
            )
        for found in removals.values():
            removal.remove(store, found, trusted_now(store))
            titles = ", ".join(source.title for source, _ in found.parts)
            if found.urls:
                what = found.urls[0] if found.endpoints == 1 else counted(found.endpoints, "endpoint")
                say(f"Removed {what} from {titles}.")
            else:
                say(f"Removed {titles}, which listed {counted(found.endpoints, 'endpoint')}.")
    if any(found.urls for found in removals.values()):
        say(
            "An endpoint comes back if you add a source that lists it. "
            "To keep it out for good, use `muster targets opt-out`."
        )


@command.command("opt-out")
@click.argument("names", metavar="[URL_OR_DOMAIN]...", nargs=-1)
@click.option("--lift", is_flag=True, help="End these opt-outs, and allow checks again.")
@click.option("--list", "listing", is_flag=True, help="List the opt-outs in force.")
@_json_option
@with_settings()
def opt_out(settings: Settings, names: Sequence[str], lift: bool, listing: bool, as_json: bool) -> None:
    """Never check a URL, or a domain and its subdomains, even if a source lists it."""
    if bool(names) == listing or (listing and lift) or (as_json and not listing):
        raise click.UsageError(
            "Give URLs or domains to opt them out, or add --lift to allow them again. "
            "To see the opt-outs, give only --list or --list --json."
        )
    if listing:
        with open_reader(settings) as store:
            count = _show(
                store.rows(sql("dispatcher.catalog", "opt_outs")), ["target", "origin", "since"], as_json
            )
        say(f"{counted(count, 'opt-out')}.")
        return
    with open_store(settings) as store:
        (_lift if lift else _begin)(store, [target_of(store, name) for name in names])


def _tell_of_hindrances(store: Store, sources: Sequence[Source], settings: Settings) -> None:
    """Name the watched servers in these lists that will not be checked as asked."""
    if servers := watched_servers(store, trusted_now(store) - _RECENTLY):
        rows = store.stream(
            sql("dispatcher.catalog.sources", "urls_of_sources"), sources=[s.name for s in sources]
        )
        urls = {url for _, url in rows}
        for server in servers:
            if server["url"] in urls and (sentence := hindrance(server, settings)):
                say(sentence)


def _in_use(given: dict[str, Any], used: list[str], as_json: bool) -> dict[str, Any]:
    """Return an endpoint's options for the columns in `used`. In JSON, a duration is a number of seconds."""
    return {
        name: value if name == "labels" else (value or None) if as_json else in_short(value) if value else ""
        for name, value in given.items()
        if name in used
    }


def _options(settings: Settings) -> dict[str, dict[str, Any]]:
    """Return each URL's labels, interval and slow limit. These are private, so a read-only user gets none."""
    with store_urls(settings) as urls, Store(urls.write) as store:
        try:
            return {row.pop("url"): row for row in store.rows(sql("dispatcher.catalog", "endpoint_options"))}
        except StoreRefused as error:
            if "ACCESS_DENIED" not in str(error):
                raise
            return {}


def _begin(store: Store, targets: list[str]) -> None:
    """Opt the URLs or domains out, and say how many endpoints each one covers."""
    set_opt_outs(store, "operator", targets, [], trusted_now(store))
    for target in targets:
        host = host_in(target)
        [reach] = store.rows(sql("dispatcher.catalog", "opt_out_reach"), target=target, host=host)
        say(f"Opted out {target}, which covers {counted(reach['covered'], 'endpoint')} in the catalog now.")
        if reach["others"]:
            say(f"The catalog has {reach['others']:,} more at {host}. Opt out that domain to cover them.")


def _lift(store: Store, targets: list[str]) -> None:
    """End the operator's opt-outs of these targets, and say if another opt-out still covers them."""
    current = OptOuts(store)
    for target in targets:
        if target not in current.targets["operator"]:
            raise BadInput(
                f"The robots.txt of {host_in(target)} forbids {target}. Only its owner can change that."
                if current.by_robots(target)
                else f"There is no opt-out of exactly {target}. `muster targets opt-out --list` shows them."
            )
    set_opt_outs(store, "operator", [], targets, trusted_now(store))
    left = OptOuts(store)
    for target in targets:
        others = sorted(left.covering(target)) + ["robots.txt"] * left.by_robots(target)
        say(
            f"Lifted the opt-out of {target}."
            + (f" Still covered by: {', '.join(others)}." if others else "")
        )


def _preview(addition: moves.Addition) -> None:
    """Print what a dry run would add (+), change (~) and retire (-)."""
    changes = addition.net
    for sign, keys in (("+", changes.added), ("~", changes.altered), ("-", changes.retired)):
        for listing, url in sorted(keys):
            _print(f"{sign} {url}" if listing == url else f"{sign} {url}  {listing}")
    sys.stdout.buffer.flush()
    say(f"Dry run, nothing changed. {summary(changes)}")
    tell_of_other_paths(addition, "would end")
    tell_of_masks(addition.own)
    if large := addition.large:
        say(f"The sync {large.loss}, so it asks first, or needs --yes.")


def _show(rows: Iterable[dict[str, Any]], columns: list[str], as_json: bool) -> int:
    """Print the rows as a table or as JSON, and return their number.

    There may be a million rows, so they are printed in batches as they arrive.
    """
    count, left = 0, iter(rows)
    widths: list[int] = []
    while batch := list(islice(left, 1000)):
        if as_json:
            sys.stdout.buffer.write(
                (b",\n" if count else b"[\n") + b",\n".join(map(msgspec.json.encode, batch))
            )
        else:
            cells = [
                _cells(batch, column) if count else [column, *_cells(batch, column)] for column in columns
            ]
            widths = widths or [min(max(map(len, each)), 70) for each in cells]
            line = "  ".join(f"%-{width}s" for width in widths)
            _print("\n".join([(line % each).rstrip() for each in zip(*cells, strict=True)]))
        count += len(batch)
    if as_json:
        sys.stdout.buffer.write(b"\n]\n" if count else b"[]\n")
    sys.stdout.buffer.flush()
    return count


def _print(line: str) -> None:
    """Print a line without flushing it, escaping any character that the terminal's encoding lacks."""
    sys.stdout.buffer.write(f"{line}\n".encode(sys.stdout.encoding, "backslashreplace"))


def _cells(rows: list[dict[str, Any]], column: str) -> list[str]:
    return [printable(v if type(v := row[column]) is str else _text(v, row.get("url"))) for row in rows]


def _text(value: object, url: str | None) -> str:
    """Return a value as the text of a table cell. A list of names leaves out the row's own URL."""
    if isinstance(value, list):
        return ", ".join([name for name in value if name != url])
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M} UTC"
    return "never" if value is None else str(value)
