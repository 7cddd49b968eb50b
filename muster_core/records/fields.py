"""Defines the marks that annotate each field of `Check`.

The marks say how a field is exported, and how it appears in the census, which is the daily count of what
servers support. docs/contributing/adding-a-field.md says how to add a field.
"""

from collections.abc import Collection, Iterator
from datetime import datetime
from enum import Enum
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from muster_core.records.populations import Population

SERVER_TEXT = "A server's own text, which may repeat a secret of its URL"


class Export(Enum):
    """Says what the export shows in place of a field when the endpoint has opted out."""

    NEVER = "nothing, nor for any other endpoint; a field without a mark counts as this"
    AS_IS = "the value"
    URL = "an opaque URL"
    ID = "an opaque id"
    WORD = "an opaque id, unless the protocol or another server uses the word too"
    DAY = "the time, cut to its day"
    BLANK = "nothing"
    TEXT = "nothing, nor for another endpoint whose text names its host or provider"


class Carry(Enum):
    """Says which of an endpoint's recent checks supplies a field's value for the daily statistics."""

    LATEST = "the census has it from the latest check of 7 days in which it is not null"
    DESCRIBED = "from the latest that is `described`, since an array cannot be null"
    OWN_RULE = "as observations.sql and census_endpoints.sql spell out"


class Below(int):
    """Marks a number as running from 0 to below this limit.

    ClickHouse would silently wrap a larger number.
    """


class Dimension(NamedTuple):
    """Marks a field of a check as one whose values are tallied daily, such as the TLS version.

    The tally covers the endpoints in `population`. It counts each value of the column `name`, which defaults
    to the field's name. With `ranges`, it counts ranges of numbers instead, each given as its label and its
    greatest number.
    """

    title: str
    population: Population
    name: str = ""
    ranges: tuple[tuple[str, float], ...] = ()
    rank: int = 1
    """The position in the report. Without `--all`, the report shows only rank 0."""
    expression: str = ""
    """The SQL expression to count, if no column is called `name`."""
    narrower: tuple[tuple[Population, Collection[str]], ...] = ()
    """For a list, the values that only a smaller population can show, with that population."""


class Field(NamedTuple):
    """Describes one field of a record, with what its annotation says about exporting and counting it."""

    name: str
    is_list: bool
    is_time: bool
    server_text: bool
    below: Below | None
    export: Export | None
    carry: Carry | None
    dimension: Dimension | None


def fields_of(record: type) -> Iterator[Field]:
    for name, hint in get_type_hints(record, include_extras=True).items():
        kind, *marks = get_args(hint) if hasattr(hint, "__metadata__") else (hint,)
        kinds = {get_origin(part) or part for part in (kind, *get_args(kind))}
        marked: dict[type, Any] = {type(mark): mark for mark in marks}
        if Dimension in marked:
            marked[Dimension] = marked[Dimension]._replace(name=marked[Dimension].name or name)
        found: list[Any] = [marked.get(mark) for mark in (Below, Export, Carry, Dimension)]
        yield Field(name, list in kinds, datetime in kinds, SERVER_TEXT in marks, *found)
