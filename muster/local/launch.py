"""Adds lists of servers to the catalog and runs the fleet on them, for `muster up` and `muster watch`."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from dispatcher.catalog.endpoints import scheduled_endpoints
from muster.local.edited_lists import EditedLists
from muster.local.services import open_broker, open_store
from muster.local.spares import spare_processes
from muster.terminal.adding import add_sources, read_sources, say
from muster.terminal.round_summary import refuse_private_list
from muster.terminal.watched import WatchedStates
from muster_core.catalog.endpoint import host_of
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store

_OTHER_ROLES = 3
"""Besides the workers, every fleet has a dispatcher, analytics and a site."""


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
    with ExitStack() as stack:
        spares = stack.enter_context(spare_processes(len(regions) + _OTHER_ROLES + bool(settings.listen)))
        # This imports prometheus-client, which must wait until the spare processes are forked.
        from muster.local.fleet import SHORT_LIST, Chore, Fleet, only_fleet

        lists = EditedLists(settings, sources)
        read = read_sources(settings, sources, every)
        lists.began_with(read)
        if every:
            settings = replace(settings, watch=f"{settings.watch},@every".lstrip(","))
        if read:
            refuse_private_list((host_of(url) for source in read for url in source.urls), settings)
        stack.enter_context(only_fleet(settings.home))
        if settings.listen:
            from dispatcher.gateway.service import listen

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
        workers, short = dict.fromkeys(regions, settings), hosts.total() <= SHORT_LIST
        if Fleet(settings, store, broker, workers, rounds, chores, short=short, spares=spares).run():
            when_done(store)
