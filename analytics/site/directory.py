"""The lists of endpoints behind the site's counts, and why a list can be shorter than its count."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np
from werkzeug.exceptions import BadRequest

from analytics.build.field_sql import DIMENSION_SQL, FIELD_SQL
from analytics.discounts.decisions import Row
from analytics.site.cache import SiteData, per_version
from analytics.site.matching import Index
from analytics.site.selection import Flags, Numbers, Selection, flags_of, numbers_of, with_hashes
from muster_core.records.reasons import OUTCOMES
from muster_core.store.client import sql

STATES: dict[str, str] = {name: name.capitalize() for name in OUTCOMES} | {
    "outage": "In an outage",
    "new": "Not yet checked",
    "retired": "Retired",
}
NO_BAND = "none"
WITHHELD = "withheld"
"""Stands in the census for a value that could name a server which has opted out."""

_NOBODY = numbers_of([])


class Group(NamedTuple):
    """The endpoints that may be shown of the `counted`. The rest are `retired`, `new` or opted out."""

    shown: Flags
    counted: int = 0
    retired: int = 0
    new: int = 0

    @property
    def opted_out(self) -> int:
        return max(0, self.counted - int(self.shown.sum()) - self.retired - self.new)


class Directory:
    def __init__(self, data: SiteData) -> None:
        self._data = data
        self.retired = [each for each in data.numbered if each.retired_at]
        self.current = [each for each in data.numbered if not each.retired_at]
        outages = [each for each in self.current if each.outage_since and each.available is False]
        outages.sort(key=lambda each: each.outage_since or 0, reverse=True)
        self.outages = Selection(data, failing := numbers_of(outages))
        self.is_retired = flags_of(data, numbers_of(self.retired))
        self._is_new = flags_of(data, numbers_of(each for each in self.current if each.is_new))
        self._in_outage = flags_of(data, failing)
        self._members: dict[str, dict[str, Numbers]] = {}

    @property
    def index(self) -> Index:
        return _index(self._data)

    @cached_property
    def census(self) -> dict[str, dict[str, Row]]:
        """The latest day's rows by dimension and value, the commonest first. Withheld values stay apart."""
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
        return self._data.rows("unbanded")[0]

    def groups(self, state: str = "", band: str = "", dimension: str = "", value: str = "") -> list[Group]:
        """One for each filter that is given."""
        if bool(dimension) != bool(value):
            raise BadRequest("Give `dimension` and `value` together, as the census spells them.")
        groups = [self.in_state(state)] if state else []
        groups += [self.in_band(band)] if band else []
        return groups + ([self.with_value(dimension, value)] if dimension else [])

    @staticmethod
    def within(found: Selection, groups: list[Group]) -> Selection:
        for group in groups:
            found = found.among(group.shown)
        return found

    def with_value(self, dimension: str, value: str) -> Group:
        if not (row := self.census[dimension].get(value)):
            return Group(flags_of(self._data, _NOBODY))
        return Group(flags_of(self._data, self._values(dimension).get(value, _NOBODY)), row["endpoints"])

    def in_state(self, state: str) -> Group:
        retired, new = self.is_retired, self._is_new
        others = {"outage": self._in_outage, "new": new, "retired": retired}
        if state in others:
            return Group(others[state])
        shown, counted, *_ = self.with_value("outcome", state)
        return Group(shown & ~retired & ~new, counted, int((shown & retired).sum()), int((shown & new).sum()))

    def in_band(self, band: str) -> Group:
        shown = flags_of(self._data, self._by_band.get(band, _NOBODY))
        if band == NO_BAND:
            counted = flags_of(self._data, np.concatenate([_NOBODY, *self._values("outcome").values()]))
            return Group(shown & counted, self.unbanded["without_band"])
        return Group(shown, sum(row["endpoints"] for row in self.bands if row["band"] == band))

    @cached_property
    def _by_band(self) -> dict[str, Numbers]:
        found = defaultdict(list)
        for each in self._data.numbered:
            found[each.band or NO_BAND].append(each.number)
        return {band: np.array(numbers) for band, numbers in found.items()}

    def _values(self, dimension: str) -> dict[str, Numbers]:
        if dimension not in self._members:
            parts = {"entry": DIMENSION_SQL[dimension], "value_functions": FIELD_SQL["value_functions"]}
            rows = self._data.store.stream(
                sql("analytics.site", "census_members", **parts), **self._data.builds
            )
            self._members[dimension] = {value: with_hashes(self._data, hashes) for value, hashes in rows}
        return self._members[dimension]


@per_version
def _index(data: SiteData) -> Index:
    return Index(data)


@per_version
def directory(data: SiteData) -> Directory:
    return Directory(data)
