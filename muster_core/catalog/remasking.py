"""Rewrites stored rows whose URL is spelt differently from how this release would mask it.

There are three cases. Release 0.1 left some keys unmasked in its stores, spools and exports. Releases up to
0.2.2 masked harmless settings, such as `?auth=required`. An imported endpoint that was matched to an endpoint
of this store needs this store's masks. The old spelling is called the bare URL.

Each row is copied under its new URL before the old row is deleted, so an interrupted run can be repeated.
Rows that arrive during a run are handled by the next run.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import Any

import msgspec
from more_itertools import chunked

from muster_core.catalog.access import Access
from muster_core.catalog.endpoint import host_of
from muster_core.catalog.masking import Redactor, has_named_key, mask_url
from muster_core.catalog.spelling import Spelling
from muster_core.records.check import SERVER_TEXTS
from muster_core.store.client import Store
from muster_core.store.clocks import after_last

Row = dict[str, Any]

# The tables to rewrite, each with the columns that distinguish one URL's rows. The last three are cleaned
# last, so an old URL in any of them shows that work remains.
_BY_URL = {
    "day_verdicts": "build",
    "day_uptime": "build",
    "day_outages": "build",
    "day_histories": "build",
    "day_latency": "build",
    "day_observations": "build",
    "day_census_endpoints": "build",
    "day_era_moves": "build",
    "day_tool_changes": "build",
    "day_access_changes": "build",
    "day_login_changes": "build",
    "endpoint_addresses": "address",
    "listing_labels": "source",
    "raw_maintenance": "starts_at",
    "listing_spans": "source, added_at, retired_at IS NULL",
    "raw_planned_checks": "round",
    "raw_checks": "round, attempt",
}
_SERVER_TEXTS = frozenset({*SERVER_TEXTS, "added", "removed", "reworded", "schema_changed"})
_HASHES = frozenset({"tool_hash", "from_hash", "to_hash"})
_REAL_URLS = "SELECT url, secret_url FROM {secrets}.secret_urls FINAL"
_RENAMED = """(
    SELECT bare_url, url FROM {secrets}.secret_urls FINAL WHERE bare_url != ''
    UNION ALL SELECT imported_url, url FROM joined_urls FINAL
)"""
_IS_BARE = f"url IN (SELECT bare_url FROM {_RENAMED})"
_TOOL_LISTS = f"""
WITH seen AS (
    SELECT url, assumeNotNull(tool_hash) AS tool_hash FROM raw_checks WHERE {_IS_BARE}
    UNION DISTINCT SELECT url, assumeNotNull(tool_hash) FROM day_observations WHERE {_IS_BARE}
    UNION DISTINCT SELECT url, arrayJoin([from_hash, to_hash]) FROM day_tool_changes WHERE {_IS_BARE}
)
SELECT seen.url, tool_hash, tools
FROM (SELECT tool_hash, tools FROM raw_tool_lists WHERE tool_hash IN (SELECT tool_hash FROM seen)) AS lists
JOIN seen USING tool_hash
"""
_RECORDS = f"""
INSERT INTO raw_registry_entries (* EXCEPT inserted_at)
WITH
    assumeNotNull((SELECT (groupArray(bare_url), groupArray(url)) FROM {_RENAMED})) AS renamed,
    arrayMap(one -> transform(one, renamed.1, renamed.2), e.urls) AS masked,
    arraySort(arrayDistinct(arrayZip(masked, e.transports))) AS remotes
SELECT e.* EXCEPT inserted_at REPLACE (remotes.1 AS urls, remotes.2 AS transports)
FROM raw_registry_entries AS e FINAL WHERE hasAny(e.urls, renamed.1)
"""
# Copy the record of sent notifications to the new URL, so that they are not sent again.
_DELIVERIES = f"""
INSERT INTO webhook_deliveries (id, delivered_at, subject, topic, round, state, destination)
SELECT id, delivered_at, cityHash64(renamed.url), topic, round, state, destination
FROM webhook_deliveries AS sent FINAL
JOIN {_RENAMED} AS renamed ON sent.subject = cityHash64(renamed.bare_url)
"""
_AWAITED = "SETTINGS mutations_sync = 2, allow_nondeterministic_mutations = 1"
_ROWS_PER_INSERT = 50_000
_VALUES_PER_QUERY = 100


def remask_store(store: Store) -> None:
    """Bring every stored URL into line with how this release masks secrets, after an upgrade or import."""
    spelling = Spelling(store)
    _mask_registries(store)
    _mask_values(store, "listing_spans", "source", _of_source)
    _mask_values(store, "source_events", "source", _of_source)
    _move_access(store, spelling)
    note_bare_urls(store, [url for (url,) in store.stream("SELECT DISTINCT url FROM listing_spans")])
    remask_rows(store)
    _mask_redirects(store)

    def of_target(target: str) -> str:
        return spelling.of_url(target) if "://" in target else spelling.of_host(target)

    _mask_values(store, "raw_opt_outs", "target", of_target)
    _mask_values(store, "day_rounds", "operator_reason", spelling.within)
    for table, column in (
        ("listing_spans", "listing"),
        ("source_events", "detail"),
        ("round_decisions", "reason"),
        ("webhook_watches", "choice"),
        ("robots_reads", "origin"),
    ):
        _mask_values(store, table, column, spelling.within)


def note_bare_urls(store: Store, urls: Iterable[str]) -> None:
    """Record the new form of each of these stored URLs whose secrets this release would mask differently.

    `remask_rows` later moves the stored rows to the new URLs.
    """
    spelling = Spelling(store)
    real = {url: secret for url, secret in store.stream(_REAL_URLS)}
    rows = [
        {"url": masked, "secret_url": real.get(url) or real.get(masked) or url, "bare_url": url}
        for url in urls
        if (masked := spelling.of_url(url)) != url
    ]
    store.insert("secret_urls", rows)
    if replaced := [row["bare_url"] for row in rows if row["bare_url"] in real]:
        _delete(store, "{secrets}.secret_urls", "url", replaced)


def remask_rows(store: Store) -> bool:
    """Move the rows whose URL has its secrets masked in an outdated way to the URL's current form.

    Return whether there were any such rows. The caller must hold the database lock from `store/lock.py`.
    """
    if not store.value(f"SELECT count() FROM {_RENAMED}") or not any(
        store.rows(f"SELECT 1 FROM {table} WHERE {_IS_BARE} LIMIT 1") for table in list(_BY_URL)[-3:]
    ):
        return False
    store.execute(_DELIVERIES)
    remasker = _Remasker(store)
    store.insert("raw_tool_lists", remasker.tool_lists())
    store.execute(_RECORDS)
    for table, key in _BY_URL.items():
        remasker.copy(table, f"{_IS_BARE} AND NOT {_is_copied(table, key)}", key == "build")
    _delete(store, "raw_tool_lists", "tool_hash", list(remasker.hashes))
    store.execute(f"ALTER TABLE raw_tool_lists UPDATE url = '' WHERE {_IS_BARE} {_AWAITED}")
    for table, key in _BY_URL.items():
        store.execute(f"ALTER TABLE {table} DELETE WHERE {_is_copied(table, key)} {_AWAITED}")
    return True


def remask_temporary(session: Store, table: str) -> None:
    """Replace each URL in a temporary table whose secrets are masked in an outdated way.

    The table is recreated, because it allows no deletes.
    """
    if session.rows(f"SELECT 1 FROM {table} WHERE {_IS_BARE} LIMIT 1"):
        _Remasker(session).copy(table, _IS_BARE, by_build=False)
        session.execute(
            f"CREATE OR REPLACE TEMPORARY TABLE {table} ENGINE = MergeTree ORDER BY tuple()"
            f" AS SELECT * FROM {table} WHERE NOT {_IS_BARE}"
        )


def _is_copied(table: str, key: str) -> str:
    """Return an SQL condition that picks the old rows which already have a copy under the new URL."""
    return (
        f"((url, {key}) IN (SELECT bare_url, {key} FROM {table} JOIN {_RENAMED} AS renamed USING url"
        f" WHERE url IN (SELECT url FROM {_RENAMED})))"
    )


class _Remasker:
    """Copies rows whose URL is masked in an outdated way to the new URL, masking other columns too."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._spelling = Spelling(store)
        self._masked: dict[str, str] = {bare: url for bare, url in store.stream(f"SELECT * FROM {_RENAMED}")}
        self._redactor = cache(Redactor)
        self.hashes: dict[str, str] = {}

    def tool_lists(self) -> list[Row]:
        """Return copies of the stored tool lists that quote a URL's secret, with that secret masked.

        The copies' hashes are noted in `hashes`. They are computed as a check would compute them, so that the
        next check does not report a change of tools.
        """
        redacted = {}
        for url, old_hash, tools in self._store.stream(_TOOL_LISTS):
            listed = msgspec.json.decode(tools)
            if (without := self._redactor(url).within(listed)) != listed:
                text = msgspec.json.encode(without, order="sorted")
                self.hashes[old_hash] = hashlib.sha256(text).hexdigest()[:32]
                redacted[self.hashes[old_hash]] = text.decode()
        return [{"tool_hash": key, "tools": tools} for key, tools in redacted.items()]

    def copy(self, table: str, condition: str, by_build: bool) -> None:
        """Insert a copy of each row that meets the condition, with its secrets masked.

        With `by_build`, all rows that one run of the analysis wrote go in one insert. If this work is
        interrupted and repeated, finding one of those rows is taken to mean that all of them were copied.
        """
        rows = map(self._masked_row, _rows(self._store, table, condition + " ORDER BY build" * by_build))
        parts: Iterable[Iterable[Row]] = chunked(rows, _ROWS_PER_INSERT)
        if by_build:
            parts = (same for _, same in groupby(rows, lambda row: row["build"]))
        # A session runs one query at a time, so its rows are all read first.
        for part in parts if table in _BY_URL else list(parts):
            self._store.insert(table, part)

    def _masked_row(self, row: Row) -> Row:
        bare = row["url"]
        url = row["url"] = self._masked[bare]
        for column in _SERVER_TEXTS.intersection(row):
            row[column] = self._redactor(bare).within(row[column])
        for column in _HASHES.intersection(row):
            row[column] = self.hashes.get(row[column], row[column])
        if "host" in row:
            row["host"] = host_of(url)
        if "listing" in row:
            row["listing"] = (
                url if row["listing"] == bare else self._spelling.of_name(row["listing"], bare, url)
            )
        return row


def _move_access(store: Store, spelling: Spelling) -> None:
    """Move a URL's stored login and privacy to its new form, when a harmless parameter stops being masked.

    For example, old releases masked the value in `?auth=required`, and this release does not.
    """
    if not (old := spelling.outdated):
        return
    private = {url for (url,) in store.stream("SELECT url FROM private_urls") if url in old}
    said = {url for (url,) in store.stream("SELECT url FROM raw_privacy")}
    now = after_last(store, "raw_privacy", "changed_at")
    rows: list[Row] = [
        {"url": spelling.of_url(url), "private": url in private, "changed_at": now}
        for url in private | (said & old.keys())
        if spelling.of_url(url) not in said
    ]
    store.insert("raw_privacy", rows)
    rows = [row for row in _rows(store, "{secrets}.listing_access", "access != ''") if row["url"] in old]
    for row in rows:
        access = msgspec.json.decode(row["access"], type=Access)
        login = msgspec.structs.replace(access.login, url_key=has_named_key(old[row["url"]]))
        access = msgspec.structs.replace(access, login=login)
        row["access"] = "" if access == Access() else msgspec.json.encode(access).decode()
        row["listing"], row["url"] = spelling.within(row["listing"]), spelling.of_url(row["url"])
    store.insert("listing_access", rows)
    for table in ("raw_privacy", "{secrets}.listing_access"):
        _delete(store, table, "url", list(old))


def _mask_redirects(store: Store) -> None:
    """Mask the stored redirect targets, which may hold keys that the endpoint's own URL does not."""
    targets = store.stream("SELECT DISTINCT redirect_target FROM raw_checks WHERE redirect_target != ''")
    bare = [target for (target,) in targets if mask_url(target) != target]
    for some in chunked(bare, _VALUES_PER_QUERY):
        store.execute(
            "ALTER TABLE raw_checks UPDATE redirect_target = {new:Array(String)}[indexOf({old:Array(String)},"
            f" redirect_target)] WHERE redirect_target IN {{old:Array(String)}} {_AWAITED}",
            old=some,
            new=list(map(mask_url, some)),
        )


def _of_source(name: str) -> str:
    url = name.removeprefix("scan:")
    return name.removesuffix(url) + mask_url(url)


def _mask_registries(store: Store) -> None:
    """Save the real URL of each registry whose address holds a secret, under the masked form of that URL.

    The catalog names the registry by the masked form, and needs the real URL to download it.
    """
    known = {url: real for url, real in store.stream(_REAL_URLS)}
    names = [
        name for (name,) in store.stream("SELECT DISTINCT source FROM source_events WHERE kind = 'registry'")
    ]
    renamed = [name for name in names if mask_url(name) != name]
    store.insert(
        "secret_urls", [{"url": mask_url(name), "secret_url": known.get(name, name)} for name in renamed]
    )


def _mask_values(store: Store, table: str, column: str, mask: Callable[[str], str]) -> None:
    """Replace each value in a column with `mask(value)`, by copying the rows and deleting the originals."""
    values = store.stream(f"SELECT DISTINCT toString({column}) FROM {table} WHERE {column} != ''")
    masked = {value: new for (value,) in list(values) if (new := mask(value)) != value}
    for value, new in masked.items():
        copied = f"build NOT IN (SELECT build FROM {table} WHERE {column} = {{new:String}})"
        condition = f"{column} = {{value:String}} AND {copied if table.startswith('day_') else 1}"
        store.insert(
            table, [row | {column: new} for row in _rows(store, table, condition, value=value, new=new)]
        )
    _delete(store, table, column, list(masked))


def _rows(store: Store, table: str, condition: str, **parameters: Any) -> Iterator[Row]:
    query = f"""
        SELECT formatRow('JSONEachRow', *) FROM {table} WHERE {condition}
        SETTINGS final = 1, date_time_output_format = 'iso'
    """
    return (msgspec.json.decode(line) for (line,) in store.stream(query, **parameters))


def _delete(store: Store, table: str, column: str, values: list[str]) -> None:
    for some in chunked(values, _VALUES_PER_QUERY):
        store.execute(
            f"ALTER TABLE {table} DELETE WHERE {column} IN {{values:Array(String)}} {_AWAITED}",
            values=some,
        )
