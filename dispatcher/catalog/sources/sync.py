"""Updates the catalog to match a source, which is a list of servers such as a file or a registry.

`compare` works out the changes, and `apply` writes them. Secrets, privacy and labels are written before the
servers that need them, and additions are written before removals. An interrupted sync therefore leaves no
server unchecked, and the next sync finishes the work.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from more_itertools import chunked
from msgspec.structs import replace

from dispatcher.catalog.files.labels import merged_labels
from dispatcher.catalog.sources import events, logins, records
from dispatcher.catalog.sources.labelling import Options, option_rows, set_file_interval, stored_options
from dispatcher.catalog.sources.logins import Key as Key
from dispatcher.catalog.sources.source import Entry, Source
from muster_core.catalog.access import Access, merged_access
from muster_core.catalog.endpoint import host_of, provider_of
from muster_core.catalog.listing import Listing
from muster_core.catalog.spelling import PUBLIC_SOURCES, Spelling
from muster_core.store.client import Store, sql

LARGE_SHARE = 0.2
LARGE_COUNT = 5
_ROWS_PER_INSERT = 100_000


@dataclass
class Changes:
    """The differences between a list of servers as it was just read and as the catalog has stored it."""

    source: Source
    added: dict[Key, Entry]
    changed: dict[Key, Entry]
    """The listings whose tier or provider has changed."""
    retired: set[Key]
    endpoints: int
    """The number of endpoints that the source lists now."""
    endpoints_before: int
    endpoints_lost: int
    """The number of endpoints that would leave the source. A renamed listing does not count."""
    labelled: dict[Key, Options] = field(default_factory=dict)
    """The labels, intervals and slow limits to write, where they differ from the stored ones."""
    accessed: dict[Key, Access | None] = field(default_factory=dict)
    """The credentials, regions and health checks to write, where they differ from the stored ones."""
    rekeyed: dict[str, str] = field(default_factory=dict, repr=False)
    """Maps each real URL with a replaced key to the masked URL whose history it continues."""

    @property
    def altered(self) -> set[Key]:
        """Return the name and URL of each server that was already listed but whose details have changed.

        The details are how often it is checked, its provider, its labels and its login.
        """
        return {*self.changed, *(key for key in (*self.labelled, *self.accessed) if key not in self.added)}

    @property
    def large(self) -> bool:
        """Return whether so many endpoints would be removed that the list may be truncated or broken."""
        many = self.endpoints_lost >= LARGE_COUNT or not self.endpoints
        return many and self.endpoints_lost > LARGE_SHARE * self.endpoints_before

    @property
    def loss(self) -> str:
        return f"would retire {self.endpoints_lost:,} of its {self.endpoints_before:,} endpoints"


def merged(one: Entry, other: Entry) -> Entry:
    """Combine two rows of a list that give the same server.

    If one row asks for less frequent checks (the slow tier) and the other does not, the usual rate wins.
    """
    tier = one.tier if one.tier == other.tier else "standard"
    # Of two named providers the first in the alphabet wins, as in scheduled_endpoints.sql.
    provider = min(filter(None, (one.provider, other.provider)), default="")
    labels, access = merged_labels(one.labels, other.labels), merged_access(one.access, other.access)
    every = min(filter(None, (one.every, other.every)), default=0)
    limit = min(filter(None, (one.slower_than_ms, other.slower_than_ms)), default=0)
    return Entry(one.url, one.name, tier, provider, labels, access, every, limit)


def masked_entries(source: Source, spelling: Spelling) -> dict[Key, Entry]:
    """Return a list's servers by name and URL, with the secrets in both masked and duplicate rows merged."""
    entries: dict[Key, Entry] = {}
    for entry in source.entries:
        url = spelling.of_url(entry.url, public=source.name in PUBLIC_SOURCES)
        name = spelling.of_name(entry.name, entry.url, url)
        listing = (name or url, url)
        if entry.labels:
            labels = tuple((label, spelling.of_name(value, entry.url, url)) for label, value in entry.labels)
            entry = replace(entry, labels=labels)
        entries[listing] = merged(entries[listing], entry) if listing in entries else entry
    return entries


def listing_row(source: str, key: Key, entry: Entry, now: datetime, *, history: bool = False) -> Listing:
    """Build the database row which says that `source` lists this name and URL from `now` on.

    With `history`, the row also ends at `now`, so the server is on record but gets no regular checks.
    """
    host = host_of(key[1])
    return Listing(
        source=source,
        listing=key[0],
        url=key[1],
        host=host,
        provider=entry.provider or provider_of(host),
        provider_named=bool(entry.provider),
        tier=entry.tier,
        added_at=now,
        retired_at=now if history else None,
    )


def insert_all(store: Store, table: str, rows: Iterable[object]) -> None:
    for some in chunked(rows, _ROWS_PER_INSERT):
        store.insert(table, some)


def compare(store: Store, source: Source, without: Collection[str] = ()) -> Changes:
    """Work out which servers to add, change and remove so that the catalog matches the list `source`.

    The masked URLs in `without` are treated as missing from the list.
    """
    spelling = Spelling(store)
    changes = _compare(store, source, without, spelling)
    # Registries are not searched for replaced keys, because a new id there usually means another server.
    if not source.published and (rekeyed := logins.new_keys(changes.added, changes.retired)):
        # A key was not replaced if the old URL is still listed, or if the new URL already has a listing.
        listed = {*map(spelling.of_url, source.urls)}
        known = {url for _, url, *_ in _live(store, source)}
        rekeyed = {
            real: old
            for real, old in rekeyed.items()
            if old not in listed and spelling.of_url(real) not in known
        }
        spelling.rekey(rekeyed)
        changes = _compare(store, source, without, spelling)
        changes.rekeyed = rekeyed
        wanted = masked_entries(source, spelling).items()
        changes.accessed |= {key: entry.access for key, entry in wanted if entry.url in rekeyed}
    return changes


def _compare(store: Store, source: Source, without: Collection[str], spelling: Spelling) -> Changes:
    wanted = {key: entry for key, entry in masked_entries(source, spelling).items() if key[1] not in without}
    urls = {url for _, url in wanted}
    spared = {spelling.of_url(url) for url in source.spared}
    added, changed, retired = dict(wanted), {}, set()
    before = set()
    for listing, url, _, provider, named, tier, _ in _live(store, source):
        before.add(hash(url))
        if entry := wanted.get(key := (listing, url)):
            added.pop(key, None)
            if (entry.tier, entry.provider) != (tier, provider if named else ""):
                changed[key] = entry
        elif source.whole and url not in spared and listing not in source.spared_names:
            retired.add(key)
    lost = len({url for _, url in retired if url not in urls})
    labelled = dict(_changed_options(store, source, wanted))
    had = logins.stored_access(store, source.name)
    accessed = {key: entry.access for key, entry in wanted.items() if entry.access != had.get(key)}
    accessed |= {key: entry.access for key, entry in added.items() if entry.access}
    return Changes(source, added, changed, retired, len(urls), len(before), lost, labelled, accessed)


def _changed_options(store: Store, source: Source, wanted: dict[Key, Entry]) -> Iterator[tuple[Key, Options]]:
    """Yield the options of each listing whose labels, interval or slow limit differ from the stored ones."""
    stored, none = stored_options(store, source.name), Options()
    for key, entry in wanted.items():
        before = stored.get(key, none)
        labels = before.labels if entry.labels is None else entry.labels
        if (given := (labels, entry.every or source.every or 0, entry.slower_than_ms)) != before:
            yield key, Options(*given)


def apply(store: Store, changes: Changes, now: datetime, *, retire: bool = True) -> None:
    """Write a list's added, changed and removed servers to the catalog, and record that this was done.

    With `retire=False`, servers that are missing from the list stay in the catalog.
    """
    source = changes.source
    now = next_moment(store, source.name, now)
    new = (changes.added, changes.changed)
    secrets = {url: entry.url for part in new for (_, url), entry in part.items() if entry.url != url}
    secrets |= {url: real for real, url in changes.rekeyed.items()}
    spelling = Spelling(store)
    spelling.rekey(changes.rekeyed)
    if changes.accessed:
        _write_access(store, changes)
    insert_all(store, "secret_urls", (spelling.secret_row(url, real) for url, real in secrets.items()))
    if changes.labelled:
        insert_all(store, "listing_labels", option_rows(store, source.name, changes.labelled))
    rows = (listing_row(source.name, key, entry, now) for part in new for key, entry in part.items())
    insert_all(store, "listing_spans", rows)
    if changes.changed or (retire and changes.retired):
        insert_all(store, "listing_spans", _retired_rows(store, changes, now, retire))
    records.keep(store, source, source.name, now)
    if source.failure:
        events.record(store, source, "failed", now, source.failure)
    elif retire:
        events.record(store, source, "synced", now)
    else:
        events.record(store, source, "refused", now, f"it {changes.loss}")


def _write_access(store: Store, changes: Changes) -> None:
    """Store the logins, allowed regions and privacy that have changed in a list of servers.

    Privacy is written first, so that an endpoint is already private when a check first uses its login.
    """
    name, urls = changes.source.name, {url for (_, url), access in changes.accessed.items() if access}
    live = {(listing, url) for listing, url, *_ in _live(store, changes.source)} - changes.retired
    had = logins.stored_access(store, name)
    own = {key: access for key, access in had.items() if key in live}
    rows = [(url, access) for (_, url), access in (own | changes.accessed).items()]
    rows += logins.live_access(store, but_of=name).items()
    were_public = {key[1] for key in changes.accessed if had.get(key, Access()).public}
    urls |= were_public
    logins.write_privacy(store, (row for row in rows if row[0] in urls), were_public)
    logins.write_access(store, name, changes.accessed)


def add(store: Store, changes: Changes, now: datetime) -> None:
    """Write a list of servers to the catalog because the operator asked to add it.

    If the list is a registry, the dispatcher downloads it again regularly from then on.
    """
    source = changes.source
    if source.secret_url:
        store.insert("secret_urls", [{"url": source.name, "secret_url": source.secret_url}])
    if source.kind == "file":
        set_file_interval(store, source.name, source.every or 0)
    events.record(store, source, "added", now)
    apply(store, changes, now)


def next_moment(store: Store, source: str, now: datetime) -> datetime:
    """Return the time to record for a change to a list of servers: `now`, or just after its last change.

    The later of the two is used, which keeps the list's history in order when one machine's clock is behind
    another's.
    """
    last: datetime = store.value(sql(__package__, "last_listing_change"), source=source)
    as_stored = now.replace(microsecond=now.microsecond // 1000 * 1000)
    return max(as_stored, last + timedelta(milliseconds=1)).astimezone(UTC)


def _live(store: Store, source: Source) -> Iterator[Sequence[Any]]:
    return store.stream(sql(__package__, "live_listings"), source=source.name)


def _retired_rows(store: Store, changes: Changes, now: datetime, retire: bool) -> Iterator[Listing]:
    """Yield copies of stored rows with an end time set, for servers that left the list or were changed."""
    for listing, url, host, provider, named, tier, added_at in _live(store, changes.source):
        entry = changes.changed.get((listing, url))
        # Compare values instead of dates, or two simultaneous syncs would retire each other's new rows.
        outdated = entry and (entry.tier, entry.provider) != (tier, provider if named else "")
        if outdated or (retire and (listing, url) in changes.retired):
            yield Listing(
                source=changes.source.name,
                listing=listing,
                url=url,
                host=host,
                provider=provider,
                provider_named=named,
                tier=tier,
                added_at=added_at,
                retired_at=max(now, added_at),
            )
