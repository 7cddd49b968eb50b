import sys
import time

import click
import msgspec
import uvloop

from muster.check_text import describe
from muster.cli import with_settings
from muster_core.check import FAILING, PASSING, Check
from muster_core.endpoint import BadUrl, normalise
from muster_core.errors import BadInput
from muster_core.jobs import Job
from muster_core.masking import mask_url
from muster_core.settings import Settings


@click.command("check")
@click.argument("url")
@click.option("--json", "as_json", is_flag=True, help="Print the check as one JSON object.")
@with_settings("check_timeout", "allow_networks", "ca_file")
def command(settings: Settings, url: str, as_json: bool) -> None:
    """Probe one endpoint and explain the result.

    Exits with 0 if it is up or gated, 1 if it is degraded or down, 2 on wrong usage, and 3 if
    nothing could be measured.
    """
    try:
        url = normalise(url)
    except BadUrl as error:
        raise BadInput(f"Cannot check that: {error}.") from None
    check = uvloop.run(_probe(settings, url))
    click.echo(msgspec.json.format(msgspec.json.encode(check)) if as_json else describe(check))
    raise SystemExit(0 if check.outcome in PASSING else 1 if check.outcome in FAILING else 3)


async def _probe(settings: Settings, url: str) -> Check:
    # httpx would load its own command line, and with it rich, which is slow to import.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from workers.probe import Prober

    job = Job(url=mask_url(url), secret_url=url, round=int(time.time()), deep=True)
    async with Prober(settings, region="local", interactive=True) as prober:
        return (await prober.check(job)).check
