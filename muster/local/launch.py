"""Adds lists of servers to the catalog and runs the fleet on them, for `muster up` and `muster watch`."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from dispatcher.catalog.endpoints import scheduled_endpoints
from dispatcher.gateway.service import listen
from muster.local.edited_lists import EditedLists
from muster.local.fleet import SHORT_LIST, Chore, Fleet, only_fleet
from muster.local.services import open_broker, open_store
from muster.terminal.adding import add_sources, read_sources, say
from muster.terminal.round_summary import refuse_private_list
from muster.terminal.watched import WatchedStates
from muster_core.catalog.endpoint import host_of
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store


def launch(
    settings: Settings,
    sources: Sequence[str],
    *,
    every: int | None = None,
    regions: Sequence[str] = ("local",),
    rounds: int | None = None,
    when_done: Callable[[Store], None] = lambda _: None,
) -> None:
    """Add the sources, and check the catalog's servers from this machine until the user interrupts.

    `every` is the interval for the sources' servers that have none of their own, and gives every server
    with an interval its metrics. With `rounds`, the fleet stops after that many, and `when_done` is called.
    """
    lists = EditedLists(settings, sources)
    read = read_sources(settings, sources, every)
    lists.began_with(read)
    if every:
        settings = replace(settings, watch=f"{settings.watch},@every".lstrip(","))
    if read:
        refuse_private_list((host_of(url) for source in read for url in source.urls), settings)
    with only_fleet(settings.home), ExitStack() as stack:
        if settings.listen:
            listen(settings).close()  # The gateway would find a mistake only after everything has started.
        broker, store = stack.enter_context(open_broker(settings)), stack.enter_context(open_store(settings))
        add_sources(store, read, settings)
        hosts = Counter(endpoint.host for endpoint in scheduled_endpoints(store))
        if not hosts:
            raise BadInput("There is nothing to check. Name a file of URLs: `muster up servers.txt`.")
        refuse_private_list(hosts, settings)
        sends = bool(settings.notify or settings.notify_routes or settings.webhook_url)
        if not sends and store.value("SELECT count() FROM endpoint_intervals"):
            say("Outages are only printed here. To get messages, add a URL such as --notify slack://TOKEN")
        chores = [
            Chore("Reading the edited lists", lists.pick_up, 5),
            Chore("Following the watched servers", WatchedStates(store, settings).tell, 2),
        ]
        workers = dict.fromkeys(regions, settings)
        if Fleet(settings, store, broker, workers, rounds, chores, short=hosts.total() <= SHORT_LIST).run():
            when_done(store)
