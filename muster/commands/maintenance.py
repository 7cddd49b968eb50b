"""Defines `muster maintenance`, which plans the times in which a server may be down and nobody is told."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from analytics.maintenance.naming import Names
from analytics.maintenance.windows import EVER, Window, add_windows, covering, end_windows, read_windows
from muster.cli import with_settings
from muster.local.services import open_reader, open_store
from muster.terminal.table import print_json, print_table
from muster_core.durations import in_words, parse_duration
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.clocks import trusted_now
from muster_core.text import printable

# The store's times end in 2106, and a window can last ten years.
_YEARS = range(2000, 2090)
_ZONED = re.compile(r"(.*?)(?:\s+(UTC|\w+/[\w/+-]+))?")
_TIMES = "such as 22:00, '2027-03-01 22:00', 2027-03-01T22:00+01:00 or '2027-03-01 22:00 Europe/Berlin'"


@click.group("maintenance")
def command() -> None:
    """Plan a window in which a server may be down without anyone being told.

    Muster goes on checking the server. During the window its page says "maintenance", and the owner's uptime
    leaves that time out. The public figures still count it. A server that is still down afterwards is
    reported then.
    """


@command.command()
@click.argument("servers", metavar="NAME...", nargs=-1, required=True)
@click.option(
    "--for", "length", metavar="LENGTH", required=True, help="How long it lasts, such as 30m or 1h."
)
@click.option(
    "--at",
    metavar="TIME",
    help=f"When it starts, {_TIMES}. A time without a zone is in UTC. By default, now.",
)
@with_settings()
def add(settings: Settings, servers: tuple[str, ...], length: str, at: str | None) -> None:
    """Start a maintenance window, now or later. Each NAME is a server's name or URL."""
    try:
        lasts = timedelta(seconds=math.ceil(parse_duration(length).total_seconds()))
    except BadInput as error:
        raise BadInput(f"Cannot read --for: {error}.") from None
    with open_store(settings) as store:
        now, names = _now(store), Names(store)
        start = now if at is None else read_time(at, now)
        asked = [Window(url, start, start + lasts) for url in names.urls_of(servers)]
        add_windows(store, asked)
        stored = read_windows(store, start)
    for window in asked:
        whole = covering(stored.get(window.url, []), start) or window
        joined = " It was joined with a window that it overlaps or touches." * (whole != window)
        _say(names, whole.url, _announced(whole, now) + joined)


@command.command("list")
@click.option("--all", "ended_too", is_flag=True, help="Also list the windows that have ended.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@with_settings()
def list_(settings: Settings, ended_too: bool, as_json: bool) -> None:
    """List the windows that are under way or planned, the earliest first."""
    with open_reader(settings) as store:
        now, names = _now(store), Names(store)
        by_url = read_windows(store, EVER if ended_too else now)
    windows = sorted((one for some in by_url.values() for one in some), key=lambda one: one.starts_at)
    rows = [{"name": names.name_of(one.url), **one._asdict(), "state": _state(one, now)} for one in windows]
    if as_json:
        print_json(rows)
    elif rows:
        print_table(
            ["Name", "State", "From (UTC)", "Until (UTC)", "URL"],
            [
                [
                    row["name"],
                    row["state"],
                    f"{row['starts_at']:%F %T}",
                    f"{row['ends_at']:%F %T}",
                    row["url"],
                ]
                for row in rows
            ],
        )
    else:
        click.echo("There are no windows." if ended_too else "No window is under way or planned.")


@command.command()
@click.argument("servers", metavar="NAME...", nargs=-1, required=True)
@click.option(
    "--at", metavar="TIME", help="Choose the window that covers this time. One that is over is removed."
)
@click.option("--all", "planned_too", is_flag=True, help="Also call off every window that is planned.")
@with_settings()
def end(settings: Settings, servers: tuple[str, ...], at: str | None, planned_too: bool) -> None:
    """End a server's window now. If none is under way, call off its next window."""
    if at is not None and planned_too:
        raise BadInput("Choose either --at or --all.")
    with open_store(settings) as store:
        now, names = _now(store), Names(store)
        moment = now if at is None else read_time(at, now)
        stored = read_windows(store, moment)
        chosen: list[Window] = []
        for server in servers:
            windows = [one for url in names.urls_of([server]) for one in stored.get(url, [])]
            if at is None and not planned_too:
                first = max(now, min((one.starts_at for one in windows), default=now))
                windows = [one for one in windows if one.covers(first)]
            chosen += [one for one in windows if at is None or one.covers(moment)]
        end_windows(store, chosen, now)
        left = read_windows(store, now)
        urls = names.urls_of(servers)
    for url in urls:
        ended = sorted({one for one in chosen if one.url == url})
        for one in ended:
            done = "is out of maintenance" if one.covers(now) else f"no longer has the window {_period(one)}"
            _say(names, url, f"{done}.")
        if not ended:
            _say(
                names, url, "has no window to end." if at is None else f"has no window at {moment:%F %T} UTC."
            )
        for one in left.get(url, [])[:1]:
            _say(names, url, f"still has the window {_period(one)}.")


def read_time(text: str, now: datetime) -> datetime:
    """Return the UTC time that `--at` gives. A time of day alone means the next time that it comes round."""
    found = _ZONED.fullmatch(" ".join(text.split()))
    assert found
    written = re.sub(r"(?<![\d:+-])(\d:\d\d)", r"0\1", found[1])
    with suppress(ValueError, OverflowError, OSError, ZoneInfoNotFoundError):
        zone = ZoneInfo(found[2]) if found[2] not in (None, "UTC") else UTC
        if re.match(r"\d\d:", written):
            of_day = time.fromisoformat(written)
            given = datetime.combine(now.astimezone(of_day.tzinfo or zone).date(), of_day)
            # The current minute is still today's.
            if given.replace(tzinfo=given.tzinfo or zone) <= now - timedelta(minutes=1):
                given += timedelta(days=1)
        else:
            given = datetime.fromisoformat(written)
        moment = given.replace(tzinfo=given.tzinfo or zone, microsecond=0)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise BadInput(f"The clocks change at that time in {zone}. Give it with an offset, or in UTC.")
        if moment.year in _YEARS and not (given.tzinfo and found[2]):
            return moment.astimezone(UTC)
    raise BadInput(f"Cannot read --at. Give a time {_TIMES}. A time without a zone is in UTC.")


def _now(store: Store) -> datetime:
    return trusted_now(store).replace(microsecond=0)


def _say(names: Names, url: str, text: str) -> None:
    name = names.name_of(url)
    click.echo(printable(f"{url} {text}" if name == url else f"{name} ({url}) {text}"))


def _state(window: Window, now: datetime) -> str:
    return "active" if window.covers(now) else "planned" if now < window.starts_at else "ended"


def _period(window: Window) -> str:
    """Describe a window in UTC, and also in this machine's time zone if that differs."""
    start, end = window.starts_at, window.ends_at
    local = f" ({start.astimezone():%F %T %Z} to {end.astimezone():%F %T %Z} on this machine)"
    return f"from {start:%F %T} to {end:%F %T} UTC{local if start.astimezone().utcoffset() else ''}"


def _announced(window: Window, now: datetime) -> str:
    """Say when a server is in maintenance, and how far from now that is, so that a wrong zone shows."""
    verb, distance, edge = {
        "planned": ("will be", "starts in {}", window.starts_at),
        "active": ("is", "ends in {}", window.ends_at),
        "ended": ("was", "ended {} ago", window.ends_at),
    }[_state(window, now)]
    away = in_words(abs((edge - now).total_seconds()))
    return f"{verb} in maintenance {_period(window)}. The window {distance.format(away)}."
