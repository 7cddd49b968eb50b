"""Refuses an interval at which the host rate would not let every server on a host be checked."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from dispatcher.catalog.opt_outs import OptOuts
from dispatcher.catalog.sources.moves import Addition
from dispatcher.catalog.sources.sync import masked_entries
from dispatcher.planning.timing import RELEASE_SHARE
from muster_core.catalog.endpoint import host_of
from muster_core.catalog.spelling import Spelling
from muster_core.durations import in_short
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql
from muster_core.text import counted, printable

_ROUNDING = 1e-9


def require_room(store: Store | None, additions: Sequence[Addition], settings: Settings) -> None:
    """Raise `BadInput` if these lists ask for more checks of some host than the host rate allows.

    The servers that the catalog in `store` already has on that host are counted too.
    """
    sources = [addition.own.source for addition in additions]
    if not any(source.every or any(entry.every for entry in source.entries) for source in sources):
        return
    spelling, opt_outs = Spelling(store), store and OptOuts(store)
    asked: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    for source in sources:
        for (_, url), entry in masked_entries(source, spelling).items():
            if not (opt_outs and opt_outs.by_operator(url)):
                asked[host_of(url)].append((url, entry.every or source.every or 0))
    hosts = [host for host, given in asked.items() if any(every for _, every in given)]
    listed = _staying(store, additions, hosts, spelling) if store else {}
    for host in hosts:
        _require_room_on(host, asked[host], listed.get(host, []), settings)


def _staying(
    store: Store, additions: Sequence[Addition], hosts: Collection[str], spelling: Spelling
) -> dict[str, list[tuple[str, int]]]:
    """Return the URL and interval of each listing on these hosts that the additions leave as it is."""
    replaced = {
        (changes.source.name, *key)
        for addition in additions
        for changes in (addition.own, *addition.moved)
        for key in (*masked_entries(changes.source, spelling), *changes.retired)
    }
    staying = defaultdict(list)
    for source, listing, url, host, every in store.stream(sql(__package__, "host_intervals"), hosts=hosts):
        if (source, listing, url) not in replaced:
            staying[host].append((url, every))
    return staying


def _require_room_on(
    host: str, asked: list[tuple[str, int]], listed: list[tuple[str, int]], settings: Settings
) -> None:
    """Raise `BadInput` if one host has no room for the intervals in `asked`, beside those in `listed`.

    Watched servers may use the share of the rate that a round's first checks get. The ordinary rounds defer
    what does not fit in that share, so they never take more than it either.
    """
    intervals: dict[str, int] = {}
    for url, every in (*asked, *listed):
        intervals[url] = min(filter(None, (every, intervals.get(url))), default=0)
    own = {url for url, every in asked if every and every == intervals[url]}
    share = RELEASE_SHARE * settings.host_rate
    ordinary = min(share, sum(not every for every in intervals.values()) / settings.round_seconds)
    room = min(share, settings.host_rate - ordinary)
    room -= sum(1 / every for url, every in intervals.items() if every and url not in own)
    if not own or sum(1 / intervals[url] for url in own) <= room + _ROUNDING:
        return
    others = len(intervals) - len(own)
    cure = (
        f"The shortest interval that would do for all of them is "
        f"{in_short(math.ceil(len(own) / room - _ROUNDING))}."
        if room > _ROUNDING
        else "The other servers leave no room at any interval, so give those a longer one first."
    )
    raise BadInput(
        f"Muster cannot check {counted(len(own), 'server')} on {printable(host)} that often"
        f"{f', beside {others:,} more on that host' if others else ''}. The host rate allows "
        f"{settings.host_rate:g} a second, and a fifth of those checks are kept for further tries. {cure} "
        "If the host is yours, you can raise MUSTER_HOST_RATE instead."
    )
