"""Defines `muster submissions`, with which the operator decides on the URLs that visitors submit."""

import click

from dispatcher.rechecks import submissions
from dispatcher.rechecks.submissions import Submission, every_submission
from muster.cli import with_settings
from muster.local.services import open_store
from muster.terminal.table import print_json, print_table
from muster_core.catalog.endpoint import normalise
from muster_core.catalog.masking import mask_url
from muster_core.errors import BadInput
from muster_core.rechecks.rules import listing_name
from muster_core.records.findings import FINDINGS
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.clocks import trusted_now
from muster_core.text import printable


@click.group("submissions")
def command() -> None:
    """List the URLs that visitors have submitted, and accept or reject them."""


@command.command("list")
@click.option("--all", "decided_too", is_flag=True, help="Also list those that you have decided on.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@with_settings()
def list_(settings: Settings, decided_too: bool, as_json: bool) -> None:
    """List the submitted URLs that are waiting for your decision, oldest first, with their warnings."""
    with open_store(settings) as store:
        found = [one for one in every_submission(store) if decided_too or one.state == "waiting"]
    if as_json:
        print_json(found)
    elif found:
        _print_list(found)
    else:
        click.echo("There are no submissions." if decided_too else "No submission is waiting.")


@command.command()
@click.argument("urls", nargs=-1, required=True)
@click.option("--name", help="Use this name in place of the visitor's. Give '' for no name.")
@with_settings()
def accept(settings: Settings, urls: tuple[str, ...], name: str | None) -> None:
    """Add submitted URLS to the catalog, under the source `submissions`.

    You can also accept a URL that you have rejected or removed.
    """
    if name and len(urls) > 1:
        raise BadInput("Give --name with one URL.")
    with open_store(settings) as store:
        for one in _find(store, urls):
            if one.state == "accepted":
                click.echo(f"{printable(one.url)} was accepted before, and is still listed.")
                continue
            one.name = one.name if name is None else listing_name(name)
            try:
                submissions.accept(store, one, trusted_now(store))
            except BadInput as error:
                cure = " Give it another with --name." * (str(error) == submissions.NAME_IS_TAKEN)
                raise BadInput(f"Cannot accept {printable(one.url)}. {error}{cure}") from None
            click.echo(f"Accepted {printable(one.url)}")


@command.command()
@click.argument("urls", nargs=-1, required=True)
@with_settings()
def reject(settings: Settings, urls: tuple[str, ...]) -> None:
    """Turn submitted URLS down. They cannot be submitted again, but you can still accept them."""
    with open_store(settings) as store:
        for one in _find(store, urls):
            submissions.reject(store, one)
            click.echo(f"Rejected {printable(one.url)}")


def _print_list(found: list[Submission]) -> None:
    """Print the submissions as a table, and under it what each of their warnings means."""
    rows = [
        [
            f"{one.submitted_at:%F %R}",
            one.state,
            one.outcome,
            one.name or "-",
            one.url,
            ", ".join(one.warnings) or "-",
        ]
        for one in found
    ]
    print_table(["Submitted", "State", "Answered", "Name", "URL", "Warnings"], rows)
    if codes := [code for code in FINDINGS if any(code in one.warnings for one in found)]:
        click.echo("".join(f"\n{code}: {FINDINGS[code].meaning}" for code in codes))
        click.echo("To see what caused a warning, run `muster recheck URL`.")


def _find(store: Store, urls: tuple[str, ...]) -> list[Submission]:
    """Return the submissions of these URLs, or raise BadInput if any of them was never submitted."""
    known, wanted = {one.url: one for one in every_submission(store)}, dict.fromkeys(map(normalise, urls))
    if unknown := [url for url in wanted if url not in known]:
        raise BadInput(
            f"Nobody has submitted {printable(mask_url(unknown[0]))}. Nothing was changed. "
            "`muster submissions list` shows those that wait."
        )
    return [known[url] for url in wanted]
