"""Picks the rows about one property of the servers, such as their SDK, out of the census and orders them."""

from collections.abc import Iterable

from analytics.discounts.decisions import Row
from muster_core.records.check import DIMENSIONS

UNKNOWN = "unknown"
DIMENSION_BY_NAME = {dimension.name: dimension for dimension in DIMENSIONS}
# Values that form a scale are shown in its order. Others come by size.
SCALES = {"band": ["99.9+", "95-99.9", "under-95"]} | {
    dimension.name: [*dict(dimension.ranges), "unknown"] for dimension in DIMENSIONS if dimension.ranges
}


def is_known(values: Iterable[Row]) -> bool:
    """Say whether Muster learned a property, such as the SDK, of any endpoint in these rows."""
    return any(row["value"] != UNKNOWN for row in values)


def of_dimension(rows: list[Row], dimension: str) -> list[Row]:
    """Return the rows about one property, in the order in which a table shows them."""
    values = [row for row in rows if row["dimension"] == dimension]
    scale = SCALES.get(dimension)
    return sorted(values, key=lambda row: scale.index(row["value"])) if scale else values
