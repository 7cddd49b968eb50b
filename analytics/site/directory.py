"""Finds the endpoints behind each count on the site, and says why a list is shorter than its count."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from werkzeug.exceptions import BadRequest

from analytics.build.field_sql import DIMENSION_SQL, FIELD_SQL
from analytics.discounts.decisions import Row
from analytics.privacy.withholding import WITHHELD
from analytics.site.cache import EndpointStatus, SiteData, per_version
from analytics.site.matching import Index
from muster_core.records.reasons import OUTCOME_NAMES
from muster_core.store.client import sql

STATES: dict[str, str] = {str(outcome): name for outcome, name in OUTCOME_NAMES.items()} | {
    "outage": "In an outage",
    "new": "Not yet checked",
    "retired": "Retired",
}
NO_BAND = "none"


class Group(NamedTuple):
    """Holds the endpoints that match one filter of the search.

    `shown` has the keys of the endpoints to list, and `counted` is the number in the totals. The difference
    is made up of retired, new and hidden endpoints.
    """

    shown: set[int]
    counted: int = 0
    retired: int = 0
    new: int = 0

    @property
    def opted_out(self) -> int:
        return max(0, self.counted - len(self.shown) - self.retired - self.new)


class Directory:
    """Sorts the site's endpoints by state, uptime and census value, for the overview and the search."""

    def __init__(self, data: SiteData) -> None:
        self._data = data
        self.retired = [each for each in data.endpoints.values() if each.retired_at]
        self.current = [each for each in data.endpoints.values() if not each.retired_at]
        self.outages = [each for each in self.current if each.outage_since and each.available is False]
        self.outages.sort(key=lambda each: each.outage_since or 0, reverse=True)
        self._new = [each for each in self.current if each.is_new]
        self._members: dict[str, dict[str, set[int]]] = {}

    @cached_property
    def index(self) -> Index:
        return Index(self._data)

    @cached_property
    def census(self) -> dict[str, dict[str, Row]]:
        """Return the latest day's census by dimension and value, the commonest value first.

        Each withheld value gets a key of its own, so that withheld rows do not overwrite each other.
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
        """Count the endpoints that are in the census but have no uptime, and the other way round."""
        return self._data.rows("unbanded")[0]

    def groups(self, state: str = "", band: str = "", dimension: str = "", value: str = "") -> list[Group]:
        """Return one group for each filter that is given."""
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
        others = {"outage": self.outages, "new": self._new, "retired": self.retired}
        if state in others:
            return Group(_keys(others[state]))
        shown, counted, *_ = self.with_value("outcome", state)
        retired, new = shown & _keys(self.retired), shown & _keys(self._new)
        return Group(shown - retired - new, counted, len(retired), len(new))

    def in_band(self, band: str) -> Group:
        shown = {each.key for each in self._data.endpoints.values() if (each.band or NO_BAND) == band}
        if band == NO_BAND:
            counted = {key for keys in self._values("outcome").values() for key in shown & keys}
            return Group(counted, self.unbanded["without_band"])
        return Group(shown, sum(row["endpoints"] for row in self.bands if row["band"] == band))

    def _values(self, dimension: str) -> dict[str, set[int]]:
        """Return the keys of the endpoints that may be shown, for each value of a census dimension."""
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
