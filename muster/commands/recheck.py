"""Defines `muster recheck`, which asks the running fleet to check one URL from every region."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime

import click

from muster.check.report import exit_code_of
from muster.check.text import describe
from muster.cli import with_settings
from muster.local.services import open_reader
from muster.terminal.health import running_broker
from muster.terminal.table import print_json
from muster_core.broker.client import LEASE_KEY
from muster_core.errors import BadInput, MusterError
from muster_core.rechecks import results
from muster_core.rechecks.mailboxes import Mailboxes
from muster_core.rechecks.records import PICKUP, Recheck, RegionCheck, Request, new_id
from muster_core.rechecks.rules import checkable
from muster_core.records.reasons import OUTCOME_NAMES
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.clocks import trusted_now
from muster_core.text import printable

_POLL_SECONDS = 0.2


@click.command("recheck")
@click.argument("url")
@click.option("--verbose", "-v", is_flag=True, help="Show every region's diagnosis, also where they agree.")
@click.option("--json", "as_json", is_flag=True, help="Print everything as one JSON object.")
@with_settings("clickhouse_url", "redis_url")
def command(settings: Settings, url: str, verbose: bool, as_json: bool) -> None:
    """Check one URL from every running region now. The result does not affect the server's uptime.

    The exit code is 0 if a region finds that the server is up or needs a login. It is 1 if the server is
    down or cannot be used, or if no fleet is running. It is 2 if the URL is refused, and 3 if nothing
    could be measured.
    """
    request = Request(id=new_id(datetime.now(UTC)), url=checkable(url), by_operator=True)
    with running_broker(settings) as broker:
        if not broker or not broker.redis.exists(LEASE_KEY):
            raise MusterError(
                "No fleet is running. Start one with `muster up`, set MUSTER_REDIS_URL and "
                "MUSTER_CLICKHOUSE_URL to a fleet's, or check from this machine with `muster check URL`."
            )
        with open_reader(settings) as store:
            Mailboxes(broker.redis).ask(request)
            told: set[str] = set()
            for recheck in _progress(store, request.id):
                for one in recheck.checks:
                    if not as_json and one.region not in told:
                        told.add(one.region)
                        click.echo(_line(one))
    if as_json:
        print_json(recheck.as_fields())
    else:
        for regions, one in recheck.diagnoses(every=verbose):
            assert one.check and one.explanation
            click.secho(f"\nFrom {', '.join(regions)}", bold=True)
            click.echo(describe(one.check, one.explanation, verbose))
    raise SystemExit(exit_code_of(recheck.outcome))


def _progress(store: Store, id: str) -> Iterator[Recheck]:
    """Poll the store, and yield the recheck's current state until every region has answered."""
    give_up_at = time.monotonic() + 2 * PICKUP.seconds
    while True:
        if recheck := results.load(store, id, trusted_now(store)):
            if recheck.state not in ("running", "done"):
                raise BadInput(recheck.message)
            yield recheck
            if recheck.state == "done":
                return
        elif time.monotonic() > give_up_at:
            raise MusterError("The dispatcher did not take the request. See `muster status`.")
        time.sleep(_POLL_SECONDS)


def _line(one: RegionCheck) -> str:
    about = one.note or (f"{one.check.reason} {one.check.total_ms} ms".strip() if one.check else "")
    return printable(f"{one.region:<15} {OUTCOME_NAMES[one.outcome]:<13} {about}")
