"""Generates pieces of SQL for the census, which counts servers by properties such as protocol version.

The pieces follow from `FIELDS`, the declared fields of a check. A query includes a piece by writing its key
in `FIELD_SQL` after a dollar sign, as in `$dimensions`.
"""

from collections.abc import Iterator

from muster_core.records.check import FIELDS
from muster_core.records.fields import Carry, Dimension, Field

_LATEST = {Carry.LATEST: "argMax({}, {})", Carry.DESCRIBED: "argMaxIf({}, {}, described)"}
_CARRIED = {field.name: _LATEST[field.carry] for field in FIELDS if field.carry in _LATEST}


def _entries(field: Field, dimension: Dimension) -> Iterator[str]:
    """Yield the SQL tuples that say how to count endpoints by one property, such as their SDK.

    A property is counted only among the endpoints that could have shown it, and some of its values need a
    narrower group than others. Each group gets one tuple, which holds the property's name, the condition for
    being in the group, the endpoint's values and the group's description in words.
    """
    ranges = "".join(f"{field.name} <= {most}, '{label}', " for label, most in dimension.ranges)
    value = f"multiIf({ranges}NULL)" if ranges else dimension.expression or dimension.name
    values = f"each({value})" if field.is_list else f"one({value})"
    if field.carry is Carry.DESCRIBED:
        values = f"if(described, {values}, ['unknown'])"
    whole = dimension.population
    for part, names in dimension.narrower:
        own = list(names)
        # An endpoint that shows one of the values has proved that it could.
        condition = f"{part.condition} OR {whole.condition} AND hasAny({value}, {own})"
        yield f"('{dimension.name}', {condition}, arrayIntersect({value}, {own}), '{part.words}')"
    if taken := [name for _, names in dimension.narrower for name in names]:
        values = f"arrayFilter(x -> NOT has({taken}, x), {values})"
    yield f"('{dimension.name}', {whole.condition}, {values}, '{whole.words}')"


DIMENSION_SQL = {
    field.dimension.name: ", ".join(_entries(field, field.dimension)) for field in FIELDS if field.dimension
}
FIELD_SQL = {
    "value_functions": """
        (x -> [ifNull(nullIf(toString(x), ''), 'unknown')]) AS one,
        (xs -> if(empty(xs), ['none'], arrayDistinct(arrayFilter(x -> x != '', xs)))) AS each""",
    "carried_fields": ", ".join(_CARRIED),
    "latest_by_turn": ", ".join(latest.format(name, "turn") for name, latest in _CARRIED.items()),
    "latest_by_day": ", ".join(latest.format(name, "day") for name, latest in _CARRIED.items()),
    "dimensions": ", ".join(DIMENSION_SQL.values()),
}
