"""Reads a day's staged checks as arrays, round by round."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analytics.discounts.checks import Checks
from analytics.discounts.history import History
from muster_core.catalog.endpoint import address_of
from muster_core.method.tries import UNRESOLVED
from muster_core.store.client import Store, sql

_ROWS_AT_ONCE = 4_000_000
_FLAGS = ("passed", "failed", "replied", "silent", "unresolved", "witnessed")
_ROW = np.dtype(
    [
        ("endpoint", "<u8"),
        *((name, "<u4") for name in ("round", "platform", "plain_reply")),
        *((name, "<u2") for name in ("region", "reason")),
        ("attempt", "u1"),
        *((name, "?") for name in _FLAGS),
    ]
)
_PLACE = np.dtype([("endpoint", "<u8"), ("provider", "<u8"), ("named", "?")])

_STAGED = "build = {build:UInt64}"
_WORDS = f"""
SELECT groupUniqArray(toString(region)), groupUniqArray(toString(reason)), groupUniqArray(toString(platform)),
    count() / greatest(1, uniqExact(round))
FROM (SELECT region, reason, platform, round FROM work_checks WHERE {_STAGED})
"""
_PROVIDERS = f"SELECT DISTINCT cityHash64(provider), provider FROM work_endpoints WHERE {_STAGED}"
_PLACES = f"""
SELECT endpoint, cityHash64(provider), NOT match(host, ':|^[0-9.]+$|^0x[0-9a-fx.]+$')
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
        [(regions, reasons, platforms, rows_a_round)] = store.stream(_WORDS, build=build)
        self.regions, self.reasons = sorted(regions), sorted(reasons)
        self._rounds_at_once = max(1, int(_ROWS_AT_ONCE / max(1, rows_a_round)))
        history.platforms += sorted({*platforms} - {*history.platforms})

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
        words = {"regions": self.regions, "reasons": self.reasons, "platforms": self._history.platforms}
        for first in range(0, len(starts), self._rounds_at_once):
            some = starts[first : first + self._rounds_at_once]
            rows = self._read(
                sql(__package__, "checks"), _ROW, rounds=some, unresolved=[*UNRESOLVED], **words
            )
            rounds = np.ascontiguousarray(rows["round"])
            for own in np.split(rows, np.searchsorted(rounds, some[1:])):
                endpoint = np.searchsorted(self._history.endpoint_keys, np.ascontiguousarray(own["endpoint"]))
                placed = {
                    "endpoint": endpoint,
                    "provider": self._provider[endpoint],
                    "named": self._named[endpoint],
                }
                yield Checks(
                    **{name: own[name].copy() for name in Checks._fields if name not in placed}, **placed
                )

    def _read(self, query: str, row: np.dtype[Any], **parameters: Any) -> NDArray[Any]:
        with self._store.client() as client:
            return np.frombuffer(
                client.raw_query(query, parameters | {"build": self._build}, fmt="RowBinary"), row
            )
