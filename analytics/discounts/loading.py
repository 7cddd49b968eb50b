"""Reads a day's staged checks as arrays, round by round."""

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

_ROWS_AT_ONCE = 2_500_000
_AFTER_LOOKUP = [reason for reason in SILENT if reason not in UNRESOLVED]
_FLAGS = ("passed", "failed", "replied", "silent", "unresolved", "witnessed", "last_region")
_ROW = np.dtype(
    [
        *((name, "<u8") for name in ("endpoint", "region", "reason", "platform")),
        *((name, "<u4") for name in ("round", "plain_reply")),
        ("attempt", "u1"),
        *((name, "?") for name in _FLAGS),
    ]
)
_PLACE = np.dtype([("endpoint", "<u8"), ("provider", "<u8"), ("named", "?")])

_STAGED = "build = {build:UInt64}"
_WORDS = f"""
SELECT DISTINCT cityHash64({{kind:Identifier}}) AS key, {{kind:Identifier}} FROM work_checks
WHERE {_STAGED} ORDER BY key
"""
_ROWS_A_ROUND = f"SELECT count() / greatest(1, uniqExact(round)) FROM work_checks WHERE {_STAGED}"
_PROVIDERS = f"SELECT DISTINCT cityHash64(provider), provider FROM work_endpoints WHERE {_STAGED}"
_PLACES = f"""
SELECT endpoint, cityHash64(provider), NOT match(host, ':|^[0-9.]+$|^0x[0-9a-fx.]+$|(^|[.])localhost$')
FROM work_endpoints WHERE {_STAGED} ORDER BY endpoint
"""
_NUMERIC_HOSTS = """
SELECT DISTINCT host FROM raw_planned_checks
WHERE toDate(round) = {day:Date} AND match(host, '^(0x[0-9a-f]*|[0-9]+)([.](0x[0-9a-f]*|[0-9]+))*$|^::ffff:')
"""


def odd_addresses(store: Store, day: date) -> list[tuple[str, str]]:
    """Release 0.1 took each spelling of an address for a provider. Each is paired with the plain one."""
    hosts = (host for (host,) in store.stream(_NUMERIC_HOSTS, day=day))
    return [(host, address) for host in hosts if (address := address_of(host)) and address != host]


class StagedDay:
    """Making one begins the day in `history`, whose numbers the checks then carry."""

    def __init__(self, store: Store, history: History, day: date, build: int) -> None:
        self._store, self._history, self._build = store, history, build
        self._rounds_at_once = max(1, int(_ROWS_AT_ONCE / max(1, store.value(_ROWS_A_ROUND, build=build))))
        self.regions: list[str] = []
        self.reasons: list[str] = []
        lists = {"region": self.regions, "reason": self.reasons, "platform": history.platforms}
        self._words = {kind: self._number(kind, words) for kind, words in lists.items()}

        places = self._read(_PLACES, _PLACE)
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
        """Each round's checks, in an order that does not depend on how they were stored."""
        for first in range(0, len(starts), self._rounds_at_once):
            some = starts[first : first + self._rounds_at_once]
            rows = self._read(sql(__package__, "checks"), _ROW, rounds=some, after_lookup=_AFTER_LOOKUP)
            rounds = np.ascontiguousarray(rows["round"])
            for own in np.split(rows, np.searchsorted(rounds, some[1:])):
                endpoint = np.searchsorted(self._history.endpoint_keys, np.ascontiguousarray(own["endpoint"]))
                placed = {
                    "endpoint": endpoint,
                    "provider": self._provider[endpoint],
                    "named": self._named[endpoint],
                }
                for kind, (keys, numbers) in self._words.items():
                    placed[kind] = numbers[np.searchsorted(keys, own[kind])]
                yield Checks(
                    **{name: own[name].copy() for name in Checks._fields if name not in placed}, **placed
                )

    def _number(self, kind: str, words: list[str]) -> tuple[Keys, NDArray[np.intp]]:
        """Adds the day's words to `words`, and returns their sorted hashes and their positions there.

        Imported checks can have any number of words, so no query is sent them.
        """
        found = {word: key for key, word in self._store.stream(_WORDS, kind=kind, build=self._build)}
        words += sorted(found.keys() - {*words})
        numbers = {word: number for number, word in enumerate(words)}
        return np.array([*found.values()], np.uint64), np.array([numbers[word] for word in found], np.intp)

    def _read(self, query: str, row: np.dtype[Any], **parameters: Any) -> NDArray[Any]:
        with self._store.client() as client:
            return np.frombuffer(
                client.raw_query(query, parameters | {"build": self._build}, fmt="RowBinary"), row
            )
