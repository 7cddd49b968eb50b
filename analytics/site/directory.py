"""Finds the endpoints behind each count on the site, and says why a list is shorter than its count."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from werkzeug.exceptions import BadRequest

from analytics.build.field_sql import DIMENSION_SQL, FIELD_SQL
from analytics.discounts.decisions import Row
from analytics.privacy.withholding import WITHHELD
from analytics.site.cache import EndpointStatus, SiteData, per_version
from muster_core.records.reasons import OUTCOME_NAMES
from muster_core.store.client import sql

STATES: dict[str, str] = {str(outcome): name for outcome, name in OUTCOME_NAMES.items()} | {
    "outage": "In an outage",
    "maintenance": "In maintenance",
    "new": "Not yet checked",
    "retired": "Retired",
}
NO_BAND = "none"


class Group(NamedTuple):
    """Holds the endpoints that match one filter of the search.

    `shown` has the URL hashes of the endpoints to list, and `counted` is how many the published totals
    include. The totals can be higher, because they include removed, new, private and opted-out endpoints,
    and count an endpoint in maintenance by its measured state.
    """

    shown: set[int]
    counted: int = 0
    retired: int = 0
    new: int = 0
    maintenance: int = 0

    @property
    def opted_out(self) -> int:
        return max(0, self.counted - len(self.shown) - self.retired - self.new - self.maintenance)


class Directory:
    """Groups endpoints by state, uptime and properties such as SDK, for the overview and the search."""

    def __init__(self, data: SiteData) -> None:
        self._data = data
        self.retired = [each for each in data.endpoints.values() if each.retired_at]
        self.current = [each for each in data.endpoints.values() if not each.retired_at]
        self.maintenance = [each for each in self.current if each.maintenance_until]
        failing = (each for each in self.current if each.available is False and not each.maintenance_until)
        self.outages = [each for each in failing if each.outage_since]
        self.outages.sort(key=lambda each: each.outage_since or 0, reverse=True)
        self.broken_logins = [each for each in self.current if each.login_failing_clients]
        self._new = [each for each in self.current if each.is_new]
        self._members: dict[str, dict[str, set[int]]] = {}

    @cached_property
    def census(self) -> dict[str, dict[str, Row]]:
        """Return the latest counts of servers by property and value, as in `census["sdk"][name]`.

        The commonest value comes first. Values that are withheld for privacy all read the same, so each gets
        a numbered key, to keep their rows from overwriting each other.
        """
        found: dict[str, dict[str, Row]] = {name: {} for name in DIMENSION_SQL}
        for number, row in enumerate(self._data.census(self._data.day) if self._data.day else []):
            key = f"{WITHHELD} {number}" if row["value"] == WITHHELD else row["value"]
            found.setdefault(row["dimension"], {})[key] = row
        return found

    @cached_property
    def bands(self) -> list[Row]:
        return self._data.rows("bands", day=self._data.day) if self._data.day else []

    @cached_property
    def unbanded(self) -> Row:
        """Count the endpoints by which the table of states and the table of uptimes differ.

        Some endpoints are on the latest day's list but have no uptime, and some have an uptime but have left
        it.
        """
        return self._data.rows("unbanded")[0]

    def groups(self, state: str = "", band: str = "", dimension: str = "", value: str = "") -> list[Group]:
        """Return the endpoints that match each given search filter, as one `Group` for each filter."""
        if bool(dimension) != bool(value):
            raise BadRequest("Give `dimension` and `value` together, as the census spells them.")
        groups = [self.in_state(state)] if state else []
        groups += [self.in_band(band)] if band else []
        return groups + ([self.with_value(dimension, value)] if dimension else [])

    @staticmethod
    def within(found: list[EndpointStatus], groups: list[Group]) -> list[EndpointStatus]:
        """Keep the endpoints that belong to all of the groups."""
        for shown, *_ in groups:
            found = [each for each in found if each.key in shown]
        return found

    def with_value(self, dimension: str, value: str) -> Group:
        if not (row := self.census[dimension].get(value)):
            return Group(set())
        return Group(self._values(dimension).get(value, set()), row["endpoints"])

    def in_state(self, state: str) -> Group:
        others = {
            "outage": self.outages,
            "maintenance": self.maintenance,
            "new": self._new,
            "retired": self.retired,
        }
        if state in others:
            return Group(_keys(others[state]))
        shown, counted, *_ = self.with_value("outcome", state)
        retired, new = shown & _keys(self.retired), shown & _keys(self._new)
        paused = shown & _keys(self.maintenance) - new
        return Group(shown - retired - new - paused, counted, len(retired), len(new), len(paused))

    def in_band(self, band: str) -> Group:
        shown = {each.key for each in self._data.endpoints.values() if (each.band or NO_BAND) == band}
        if band == NO_BAND:
            counted = {key for keys in self._values("outcome").values() for key in shown & keys}
            return Group(counted, self.unbanded["without_band"])
        return Group(shown, sum(row["endpoints"] for row in self.bands if row["band"] == band))

    def _values(self, dimension: str) -> dict[str, set[int]]:
        """Return the URL hashes of the visible endpoints for each value of a property, such as each SDK."""
        if dimension not in self._members:
            parts = {"entry": DIMENSION_SQL[dimension], "value_functions": FIELD_SQL["value_functions"]}
            rows = self._data.store.stream(
                sql("analytics.site", "census_members", **parts), **self._data.builds
            )
            public = _keys(self._data.endpoints.values())
            self._members[dimension] = {value: public.intersection(keys) for value, keys in rows}
        return self._members[dimension]


def _keys(endpoints: Iterable[EndpointStatus]) -> set[int]:
    return {each.key for each in endpoints}


@per_version
def directory(data: SiteData) -> Directory:
    return Directory(data)
