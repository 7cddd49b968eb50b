"""Reads a day's checks from ClickHouse's temporary work tables into NumPy arrays, round by round."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analytics.discounts.checks import Checks
from analytics.discounts.history import History, Keys
from muster_core.catalog.endpoint import address_of
from muster_core.method.tries import SILENT, UNRESOLVED
from muster_core.store.client import Store, sql

_ENDPOINT_ROUNDS_AT_ONCE = 4_000_000
# With at most 256 rounds, a round's position and an attempt fit in 16 bits, which NumPy sorts in one pass.
_ROUNDS_AT_ONCE = 256
_AFTER_LOOKUP = [reason for reason in SILENT if reason not in UNRESOLVED]
_FLAGS = (
    "passed",
    "failed",
    "replied",
    "silent",
    "unresolved",
    "witnessed",
    "last_region",
    "control_genuine",
)
_COLUMNS = {
    "endpoint": "u8",
    "words": "u8",
    "round": "u4",
    "plain_reply": "u4",
    "control_reply": "u4",
    "attempt": "u1",
    "flags": "u1",
}
_PLACE = np.dtype([("endpoint", "<u8"), ("provider", "<u8"), ("named", "?")])

_STAGED = "build = {build:UInt64}"
_PLATFORMS = f"SELECT platform FROM work_checks WHERE {_STAGED} GROUP BY platform"
# Imported checks can have any number of distinct regions, reasons and platforms. The checks are therefore
# read with a hash of the three, and this query gives the words behind each hash.
_WORDS = f"""
SELECT CAST(cityHash64(region, reason, platform), 'UInt64') AS key, any(region), any(reason), any(platform)
FROM work_checks WHERE {_STAGED} AND toUInt32(round) IN {{rounds:Array(UInt32)}} GROUP BY key ORDER BY key
"""
_PROVIDERS = f"SELECT DISTINCT cityHash64(provider), provider FROM work_endpoints WHERE {_STAGED}"
_PLACES = f"""
SELECT endpoint, cityHash64(provider), NOT match(host, ':|^[0-9.]+$|^0x[0-9a-fx.]+$|(^|[.])localhost$')
FROM work_endpoints WHERE {_STAGED} ORDER BY endpoint
"""
# The cheap comparison with ';' saves running the regular expression on hosts that start with a letter.
_NUMERIC_HOSTS = """
SELECT DISTINCT host FROM raw_planned_checks
WHERE toDate(round) = {day:Date} AND host < ';'
    AND match(host, '^(0x[0-9a-f]*|[0-9]+)([.](0x[0-9a-f]*|[0-9]+))*$|^::ffff:')
"""


def odd_addresses(store: Store, day: date) -> list[tuple[str, str]]:
    """Pair each unusually spelt IP address that was checked on a day, such as `0x7f.1`, with its plain form.

    Release 0.1 stored each spelling as a separate provider (owner of servers), and the pairs let analytics
    merge them.
    """
    hosts = (host for (host,) in store.stream(_NUMERIC_HOSTS, day=day))
    return [(host, address) for host in hosts if (address := address_of(host)) and address != host]


class StagedDay:
    """Reads one day's checks, round by round, from the work tables to which analytics has copied them.

    The checks identify each endpoint and provider by its index in the arrays of `history`. Creating a
    `StagedDay` therefore changes `history`, by calling `begin_day` to give the day's new endpoints and
    providers an index. `regions` also names any region that had checks planned but made none.
    """

    def __init__(self, store: Store, history: History, day: date, build: int, regions: set[str]) -> None:
        self._store, self._history, self._build = store, history, build
        self.regions, self.reasons = sorted(regions), [""]
        _number([platform for (platform,) in store.stream(_PLATFORMS, build=build)], history.platforms)

        with store.client() as client:
            places = np.frombuffer(client.raw_query(_PLACES, {"build": build}, fmt="RowBinary"), _PLACE)
        self._rounds_at_once = min(_ROUNDS_AT_ONCE, 1 + _ENDPOINT_ROUNDS_AT_ONCE // max(1, len(places)))
        midnight = int(datetime.combine(day, time(), UTC).timestamp())
        history.begin_day(midnight, places["endpoint"], places["provider"])
        names = {key: name for key, name in store.stream(_PROVIDERS, build=build)}
        self.providers: list[str] = [names.get(key, "") for key in history.provider_keys.tolist()]
        own = np.searchsorted(history.endpoint_keys, places["endpoint"])
        self._provider = np.zeros(len(history.endpoint_keys), np.intp)
        self._provider[own] = np.searchsorted(history.provider_keys, places["provider"])
        self._named = np.zeros(len(history.endpoint_keys), bool)
        self._named[own] = places["named"]

    def rounds(self, starts: list[int]) -> Iterator[Checks]:
        """Yield the checks of each round in `starts`. Within a round, first attempts come first."""
        for first in range(0, len(starts), self._rounds_at_once):
            some = starts[first : first + self._rounds_at_once]
            columns, (word_keys, numbered) = self._read(some), self._words(some)
            place = np.searchsorted(some, columns.pop("round")).astype(np.uint16)
            order = np.argsort(place << 8 | columns["attempt"], kind="stable")
            for own in np.split(order, np.cumsum(np.bincount(place, minlength=len(some)))[:-1]):
                found = {name: column.take(own) for name, column in columns.items()}
                words, flags = np.searchsorted(word_keys, found.pop("words")), found.pop("flags")
                found |= {kind: numbers.take(words) for kind, numbers in numbered.items()}
                found |= {name: flags & (1 << bit) > 0 for bit, name in enumerate(_FLAGS)}
                yield Checks(
                    **found, provider=self._provider[found["endpoint"]], named=self._named[found["endpoint"]]
                )

    def _words(self, rounds: list[int]) -> tuple[Keys, dict[str, NDArray[np.intp]]]:
        """Return the tables that turn a check's hash of (region, reason, platform) into three indexes.

        The first result is the sorted hashes that occur in `rounds`. The second has an array each for
        "region", "reason" and "platform", which gives for each hash the index of that name in its list of
        names.
        """
        found = list(self._store.stream(_WORDS, build=self._build, rounds=rounds))
        lists = {"region": self.regions, "reason": self.reasons, "platform": self._history.platforms}
        return np.array([row[0] for row in found], np.uint64), {
            kind: _number([row[column] for row in found], words)
            for column, (kind, words) in enumerate(lists.items(), 1)
        }

    def _read(self, rounds: list[int]) -> dict[str, NDArray[Any]]:
        parameters = {"build": self._build, "rounds": rounds, "after_lookup": _AFTER_LOOKUP}
        query, plain = sql(__package__, "checks"), {"enable_http_compression": 0}
        with (
            self._store.client() as client,
            client.query_column_block_stream(query, parameters, plain) as blocks,
        ):
            read = list(blocks)
        columns = {
            name: np.concatenate([np.zeros(0, kind), *(np.asarray(block[n], kind) for block in read)])
            for n, (name, kind) in enumerate(_COLUMNS.items())
        }
        return columns | {"endpoint": np.searchsorted(self._history.endpoint_keys, columns["endpoint"])}


def _number(found: list[str], words: list[str]) -> NDArray[np.intp]:
    """Add the new words in `found` to `words`, and return the position in `words` of each found word."""
    words += sorted({*found} - {*words})
    numbers = {word: number for number, word in enumerate(words)}
    return np.array([numbers[word] for word in found], np.intp)
