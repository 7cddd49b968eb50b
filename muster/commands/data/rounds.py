"""Defines `muster rounds`, which lists and overrules the rounds that were left out of the figures."""

from contextlib import suppress
from datetime import UTC, date, datetime

import click

from analytics.build.analyze import analyze
from analytics.discounts.decisions import evidence_of, list_rounds, name_of, overrule, status_of
from analytics.report.text import Section, as_text
from muster.cli import with_settings
from muster.local.services import open_reader, open_store
from muster.terminal.table import print_json
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.text import printable

# The range of a ClickHouse Date.
_FIRST_DAY, _LAST_DAY = date(1970, 1, 1), date(2149, 6, 6)


@click.group("rounds")
def command() -> None:
    """See which checks were left out of the figures and why, or overrule that.

    A round is one pass over the servers. When a region's own network seems to have failed, or the region
    passes servers that are down, Muster discounts its round. That means that the round's checks count
    neither for nor against any server.
    """


@command.command("list")
@click.option("--all", "everything", is_flag=True, help="Also list the rounds that count.")
@click.option(
    "--day", type=click.DateTime(["%Y-%m-%d"]), metavar="DAY", help="Only the rounds of this UTC day."
)
@click.option(
    "--limit",
    type=click.IntRange(1, 10**9),
    default=50,
    show_default=True,
    help="List at most this many rounds.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@with_settings()
def list_(settings: Settings, everything: bool, day: datetime | None, limit: int, as_json: bool) -> None:
    """List the rounds that were discounted or overruled, with the evidence, latest first."""
    first, last = (day.date(), day.date()) if day else (_FIRST_DAY, _LAST_DAY)
    with open_reader(settings) as store:
        rows = list_rounds(store, first, last, everything=everything, limit=limit + 1)
        analysed = rows or list_rounds(store, first, last, everything=True, limit=1)
    if as_json:
        print_json(rows[:limit])
    elif not rows:
        click.echo(
            "No round was left out of the figures. Add --all to list the rounds that count."
            if analysed
            else "No analysed round."
        )
    else:
        click.echo(
            as_text(
                Section(
                    f"{name_of(row['round'])}  {printable(row['region'])}  {status_of(row)}",
                    notes=[evidence_of(row)],
                )
                for row in rows[:limit]
            )
        )
    if len(rows) > limit:
        click.echo(f"These are the latest {limit:,}. --limit or --day shows others.", err=True)


def _add_decision(name: str, summary: str, *, discounted: bool) -> None:
    """Add the subcommand `discount` or `restore`. The two differ only in the decision that they record."""

    @command.command(name, help=f"{summary} ROUND is its start, as `muster rounds list` prints it.")
    @click.argument("start", metavar="ROUND")
    @click.option("--region", help="The region. By default, every region of the round.")
    @click.option("--reason", required=True, help="Your reason, which is published with the figures.")
    @with_settings()
    def decide(settings: Settings, start: str, region: str | None, reason: str) -> None:
        time = _round(start)
        with open_store(settings) as store:
            analyze(store)
            regions = overrule(store, time, region, discounted=discounted, reason=reason)
            analyze(store)
        result = "is discounted" if discounted else "counts"
        click.echo(
            f"{name_of(time)} {result} in {printable(', '.join(regions))}. The figures are up to date."
        )


_add_decision("discount", "Leave a round's checks out of the figures.", discounted=True)
_add_decision("restore", "Count a round's checks, even if Muster had discounted them.", discounted=False)


def _round(text: str) -> datetime:
    """Parse the start time that names a round. A time without a zone is taken as UTC."""
    with suppress(ValueError):
        day = date.fromisoformat(text)
        raise BadInput(f"{day} is a whole day. `muster rounds list --all --day {day}` lists its rounds.")
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise BadInput(
            f"{text!r} is not a round. Give its start in UTC, such as 2026-09-01T12:30:00Z."
        ) from None
