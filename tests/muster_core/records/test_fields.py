"""Checks that the declaration of a check's fields agrees with the store's tables."""

import re
from typing import Annotated, get_args, get_type_hints

from muster_core.records.check import FIELDS, Check
from muster_core.records.fields import SERVER_TEXT, Below, Carry, Export, Field, fields_of


def test_marks_are_read_and_a_bare_field_has_none():
    class Record:
        bare: str | None
        marked: Annotated[Annotated[list[int] | None, Below(5), SERVER_TEXT], Export.BLANK, Carry.LATEST]

    assert list(fields_of(Record)) == [
        Field("bare", False, False, False, None, None, None, None),
        Field("marked", True, False, True, 5, Export.BLANK, Carry.LATEST, None),
    ]


def test_every_field_has_a_class_and_its_marks_agree():
    types = get_type_hints(Check)
    for field in FIELDS:
        assert field.export, f"{field.name} needs an Export mark"
        if field.server_text:
            assert field.export is not Export.AS_IS, f"{field.name} could name a server that opted out"
        if re.search(r"\bint\b", str(types[field.name])) and field.name != "attempt":
            assert field.below, f"{field.name} needs a bound"
        if field.carry is Carry.LATEST:
            assert type(None) in get_args(types[field.name]) and not field.is_list, field.name
        if field.dimension:
            assert field.dimension.rank or not (field.is_list or field.dimension.ranges), field.name
            # The census is published, and must follow from the published checks.
            assert field.carry and field.export in (Export.AS_IS, Export.WORD, Export.DAY), field.name


def test_the_tables_have_the_declared_fields_and_no_other(store):
    def columns(table):
        return {row["name"] for row in store.rows(f"DESCRIBE {table}")}

    fields = {field.name for field in FIELDS}
    assert columns("raw_checks") - {"precedence"} == columns("checks") == fields | {"inserted_at"}
    carried = {field.name for field in FIELDS if field.carry} | {"day", "url"}
    working = {"build", "endpoint", "checks", "gated", "deep", "deep_findings", "reviewed", "review_findings"}
    working |= {"last_answer", "answer_findings", "login_judged_in"}
    assert columns("day_observations") == carried | working
    derived = {"host", "provider", "tool_range", "certificate_expiring", "last_answer"}
    assert columns("day_census_endpoints") - {"build"} == columns("census_endpoints") == carried | derived
