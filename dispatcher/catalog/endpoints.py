"""Reads the endpoints to check from the catalog, and keeps the catalog's registries up to date.

A source, such as a file or a registry, has listings, and each listing gives a name to a URL. An endpoint is
one URL, however many listings name it.
"""

import logging
import random
import sys
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

import msgspec

from dispatcher.catalog.opt_outs import OptOuts
from dispatcher.catalog.sources import events, logins, records, sync
from dispatcher.catalog.sources.registry import LONGEST_WAIT, walk
from dispatcher.catalog.sources.source import Entry, Source
from muster_core.catalog.access import Access, Login, merged_access
from muster_core.catalog.choosing import CHOSEN, read_choices
from muster_core.catalog.endpoint import host_of, provider_of
from muster_core.catalog.listing import Tier
from muster_core.catalog.spelling import Spelling
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql
from muster_core.store.clocks import TOLERANCE

log = logging.getLogger(__name__)


class Endpoint(msgspec.Struct, gc=False):
    """One URL to check, with what the lists of servers say about it, such as its login."""

    url: str
    """The normalised URL with its secrets masked, which identifies the endpoint."""
    secret_url: str | None
    """The real URL to request, or None if `url` has nothing masked."""
    host: str
    provider: str
    tier: Tier
    robots_forbidden: bool = False
    """Whether robots.txt forbids checks. The endpoint is kept so that the file is read again later."""
    public_only: bool = False
    """Whether checks may only go to public addresses, because only a visitor has listed the URL."""
    published: bool = False
    """Whether the public registry lists the URL. If so, a key in the URL is not the operator's secret."""
    known_public: bool = False
    """Whether the endpoint is not private, and the registry or its address shows that it is public."""
    chosen: bool = False
    """Whether `MUSTER_WATCH` names the endpoint."""
    access: Access | None = None
    every: int = 0
    """The seconds between the checks of a watched server, or 0 if it is checked in the ordinary rounds."""

    @property
    def shareable(self) -> bool:
        """Whether a partner's workers may check this URL, which must be public and need no credential."""
        return (
            self.known_public and not self.secret_url and not (self.access and self.access.login != Login())
        )


def scheduled_endpoints(
    store: Store, known: Sequence[Endpoint] = (), only_watched: bool = False, watch: str = ""
) -> list[Endpoint]:
    """Return every listed endpoint that the operator has not opted out, sorted by URL.

    Pass the previous result as `known`. Its unchanged objects are reused, so that a large catalog is not held
    in memory twice. `watch` is the value of `MUSTER_WATCH`.
    """
    endpoints, earlier = [], iter(known)
    old = next(earlier, None)
    chosen = f"url IN (SELECT url FROM ({CHOSEN}))" if watch else "false"
    query = sql(__package__, "scheduled_endpoints", chosen=chosen)
    rows = store.stream(query, only_watched=only_watched, choices=read_choices(store, watch) if watch else [])
    for url, host, provider, tier, every, *flags in rows:
        while old and old.url < url:
            old = next(earlier, None)
        new = Endpoint(url, old and old.secret_url, host, provider, sys.intern(tier), *flags)  # type: ignore[arg-type]
        new.access, new.every = old.access if old else None, every
        endpoints.append(old if old and new == old else new)
    # A sync writes secrets before listings, so reading secrets last finds the secret of every listing.
    secrets, accesses = secret_urls(store), logins.live_access(store)
    for position, endpoint in enumerate(endpoints):
        secret_url, access = secrets.get(endpoint.url), accesses.get(endpoint.url)
        if (endpoint.secret_url, endpoint.access) != (secret_url, access):
            endpoints[position] = msgspec.structs.replace(endpoint, secret_url=secret_url, access=access)
    return endpoints


def record_scan(
    catalog: Store, store: Store, sources: Sequence[Source], now: datetime, sample: int | None = None
) -> list[Endpoint]:
    """Record which servers a one-off scan covers in `store`, and return the endpoints to check.

    Endpoints that the operator has opted out in `catalog` are left out. The servers are stored as already
    removed from their list, so that the regular checks never pick them up. With `sample`, that many endpoints
    are chosen at random.
    """
    spelling, opt_outs = Spelling(catalog), OptOuts(catalog)
    listed = [(source, sync.masked_entries(source, spelling)) for source in sources]
    chosen: dict[str, Entry] = {}
    for _, entries in listed:
        for (_, url), entry in entries.items():
            if not opt_outs.by_operator(url):
                chosen[url] = sync.merged(chosen[url], entry) if url in chosen else entry
    if sample is not None and sample < len(chosen):
        chosen = {url: chosen[url] for url in random.sample(list(chosen), sample)}
    # A source may hold masked URLs, copied from `muster targets list`.
    secrets, accesses = secret_urls(catalog), logins.live_access(catalog)
    for url, entry in chosen.items():
        if entry.url == url and url in secrets:
            chosen[url] = msgspec.structs.replace(entry, access=accesses.get(url))
    said = ((url, entry.access) for url, entry in chosen.items() if entry.access)
    logins.write_privacy(store, ((url, merged_access(access, accesses.get(url))) for url, access in said))
    # The prefix "scan:" keeps these rows from replacing the rows of a scheduled listing.
    rows = (
        sync.listing_row(f"scan:{source.name}", listing, entry, now, history=True)
        for source, entries in listed
        for listing, entry in entries.items()
        if listing[1] in chosen
    )
    sync.insert_all(store, "listing_spans", rows)
    listed.clear()
    for source in sources:
        records.keep(store, source, f"scan:{source.name}", now, spelling)
    return [
        Endpoint(
            url,
            entry.url if entry.url != url else secrets.get(url),
            host := host_of(url),
            entry.provider or provider_of(host),
            entry.tier,
            opt_outs.by_robots(url),
            access=entry.access,
        )
        for url, entry in chosen.items()
    ]


def resync_registries(store: Store, settings: Settings, now: datetime) -> None:
    """Download each registry that is due for a sync, and update the catalog to match.

    This can take an hour. A registry's failure is logged and recorded. Only the store's errors are raised.
    """
    for name, before in _registries(store).items():
        if before["due_at"] and now < before["due_at"] <= now + LONGEST_WAIT + TOLERANCE:
            continue
        source = Source(name, "registry", secret_urls(store, name).get(name))
        events.record(store, source, "walking", now)
        log.info("Downloading the list of servers from %s.", name)
        walk(source, settings, on_wait=partial(log.info, "Waiting for %s: %s", name))
        after = _registries(store).get(name)
        if not after or after["synced_at"] != before["synced_at"]:
            log.info(
                "Discarded the download of %s, because that source was removed or synced in the meantime.",
                name,
            )
        else:
            _resync(store, source, now)


def _resync(store: Store, source: Source, now: datetime) -> None:
    """Update the catalog to match a downloaded registry.

    If suspiciously many endpoints are missing from the download, new ones are added but none is removed.
    """
    removed = {url for (url,) in store.stream(sql(__package__, "removed_urls"), source=source.name)}
    changes = sync.compare(store, source, without=removed)
    sync.apply(store, changes, now, retire=not changes.large)
    name, added = source.name, len(changes.added)
    if source.failure:
        log.warning(
            "Downloading %s failed at %s. Listings added: %d. None was retired, and Muster will try "
            "again later.",
            name,
            source.failure,
            added,
        )
    elif changes.large:
        log.warning(
            "Nothing was retired, because syncing %s %s, which may mean that the registry is broken. "
            "Listings added: %d. If those endpoints are really gone, run `muster targets add --yes` "
            "with that registry.",
            *(name, changes.loss, added),
        )
    else:
        log.info(
            "Synced %s. Endpoints: %d. Listings added: %d, retired: %d. Bad rows: %d",
            *(name, changes.endpoints, added, len(changes.retired), source.problem_count),
        )


def _registries(store: Store) -> dict[str, dict[str, Any]]:
    return {row["source"]: row for row in store.rows(sql(__package__, "registries"))}


def secret_urls(store: Store, url: str = "") -> dict[str, str]:
    """Return the real URL behind each masked URL, or only behind `url` if that is given."""
    return {row[0]: row[1] for row in store.stream(sql(__package__, "secret_urls"), url=url)}
