"""The marks with which `Check` declares each of its fields.

docs/reference/tables.md says how to add a field.
"""

from collections.abc import Iterator
from datetime import datetime
from enum import Enum
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from muster_core.records.populations import Population

SERVER_TEXT = "A server's own text, which may repeat a secret of its URL"


class Export(Enum):
    """What the export has in a field's place for an endpoint that has opted out."""

    NEVER = "nothing, nor for any other endpoint; a field without a mark counts as this"
    AS_IS = "the value"
    URL = "an opaque URL"
    ID = "an opaque id"
    WORD = "an opaque id, unless the protocol or another server uses the word too"
    DAY = "the time, cut to its day"
    BLANK = "nothing"
    TEXT = "nothing, nor for another endpoint whose text names its host or provider"


class Carry(Enum):
    LATEST = "the census has it from the latest check of 7 days in which it is not null"
    DESCRIBED = "from the latest that is `described`, since an array cannot be null"
    OWN_RULE = "as observations.sql and census_endpoints.sql spell out"


class Below(int):
    """Numbers run from 0 to below this. ClickHouse would wrap a larger one without a word."""


class Dimension(NamedTuple):
    """Counts the column `name`, by default the field, or else its `ranges`: (value, greatest number)."""

    title: str
    population: Population
    name: str = ""
    ranges: tuple[tuple[str, float], ...] = ()
    rank: int = 1  # the report goes by rank, and without --all shows only rank 0
    expression: str = ""  # what to count, where no column has the name
    narrower: tuple[tuple[Population, str], ...] = ()  # values of a list that only fewer endpoints can show


class Field(NamedTuple):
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
