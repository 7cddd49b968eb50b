"""Defines `muster serve`, which runs the status site."""

import click

from analytics.site.app import create_app
from analytics.site.cache import SiteCache
from analytics.site.preparing import index, prepare
from analytics.site.rechecks.filing import take_requests
from analytics.site.service import serving
from muster.cli import with_settings
from muster.local.services import fleet_store_urls
from muster_core.errors import BadInput
from muster_core.runtime.logs import log_as
from muster_core.runtime.metrics import serving_metrics
from muster_core.runtime.repeating import repeat_in_background, stop_on_signal
from muster_core.runtime.settings import Settings
from muster_core.store.changes import Polled
from muster_core.store.client import Store

_STORE_SECONDS = 10
_READ_AHEAD_SECONDS = 5


@click.command("serve")
@click.option("--any-port", is_flag=True, help="Take a free port if the chosen one is in use.")
@with_settings("site_host", "site_port", "site_url", "site_rechecks", "clickhouse_read_url", "metrics_port")
def command(settings: Settings, any_port: bool) -> None:
    """Run the status site, with its pages, feeds, badges, API and export.

    The site only reads the data. It passes visitors' requests for a check on to the dispatcher.
    """
    log_as("site")
    stop = stop_on_signal()
    with fleet_store_urls(settings) as urls, Store(urls.read, timeout=_STORE_SECONDS) as store:
        cache = SiteCache(store)
        app = create_app(settings, cache)
        if settings.takes_requests and urls.request:
            take_requests(app, Store(urls.request, timeout=_STORE_SECONDS))
        elif settings.site_rechecks == "on":
            raise BadInput(
                "MUSTER_SITE_RECHECKS is on, but the site has no database user with which to save requests. "
                "Set MUSTER_CLICKHOUSE_REQUEST_URL to one that may only insert into recheck_requests."
            )
        with (
            serving(app, settings, any_port=any_port) as address,
            serving_metrics(settings, "site"),
        ):
            (settings.home / "site.url").write_text(address)
            click.echo(f"The status pages are at {address}")
            # Load new figures ahead of time, so that visitors seldom wait and a store's outage is logged.
            read_ahead = Polled(store, lambda: cache.read_ahead(prepare))
            repeat_in_background("Reading the store", read_ahead, _READ_AHEAD_SECONDS, stop)
            repeat_in_background("Indexing the tools", lambda: index(cache), _READ_AHEAD_SECONDS, stop)
            stop.wait()
