import io
import json
from datetime import UTC, datetime

import pytest

from analytics.importing.check_lines import read_checks
from analytics.importing.checks import Imported, import_checks
from muster_core.catalog.spelling import Spelling
from muster_core.errors import BadInput
from tests.analytics.history import at, check, table, url, write

SPELLING = Spelling(None)
LINE = {
    "url": "HTTPS://Api.Example.com:443/mcp?token=hunter2#top",
    "round": "2026-03-01T01:00:00+01:00",
    "region": "eu",
    "attempt": 1,
    "checked_at": "2026-03-01 00:00:03.250",
    "outcome": "up",
    "reason": None,
}

SPELLING = Spelling(None)


def read(*lines):
    text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    return read_checks(io.StringIO(text), "checks.jsonl", SPELLING, datetime.now(UTC))


def contents(store):
    return [
        table(store, f"SELECT * FROM {name} ORDER BY ALL")
        for name in ("raw_checks", "raw_plans", "raw_planned_checks", "listing_spans")
    ]


def test_checks_become_their_own_plan_and_history_and_a_second_import_changes_nothing(store):
    echoes = {"detail": "no hunter2 here", "server_name": "for hunter2", "extensions": ["x/hunter2"]}
    lines = [LINE | echoes | {"extra": 1}, "", LINE | {"attempt": 2, "region": "us"}]
    assert import_checks(store, read(*lines), 1800) == Imported(checks=2, new=2, endpoints=1, days=1)
    before = contents(store)
    assert "hunter2" not in str(before)
    [(masked, *planned)] = table(store, "SELECT url, round, region, provider FROM planned_checks")
    assert masked.startswith("https://api.example.com/mcp?token=masked-")
    assert planned == [at(), "eu", "example.com"]
    assert table(store, "SELECT url, added_at, retired_at FROM listings") == [(masked, at(), at())]
    assert import_checks(store, read(*lines), 1800).new == 0
    assert contents(store) == before


def test_an_import_joins_a_stored_round_and_a_measured_check_wins(store):
    write(store, [check(url(0), at(), "unmeasured"), check(url(1), at(), "down")])
    import_checks(store, read(*(LINE | {"url": url(n)} for n in range(3))), 1800)
    assert table(store, "SELECT outcome FROM checks ORDER BY url") == [("up",), ("down",), ("up",)]
    assert table(store, "SELECT round_seconds, planned FROM plans") == [(60, 3)]


def test_a_bad_line_leaves_the_store_as_it_was(store):
    with pytest.raises(BadInput, match="line 2"):
        import_checks(store, read(LINE, "{"), 1800)
    assert contents(store) == [[], [], [], []]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        (LINE | {"outcome": "ok"}, "outcome"),
        (LINE | {"region": None}, "region"),
        (LINE | {"attempt": 0}, "attempt"),
        (LINE | {"attempt": 256}, "attempt"),
        (LINE | {"round": "01/03/2026"}, "ISO 8601"),
        (LINE | {"round": "2096-03-01T00:00:00Z"}, "future"),
        (LINE | {"url": "example.com?token=hunter2"}, "https://"),
        (LINE | {"total_ms": -1}, "total_ms"),
        (LINE | {"statuses": [200, None, 1000]}, "statuses is 1000, and must be from 0 to 999"),
        ([LINE], "object"),
        pytest.param("x" * 2_000_000, "longer", id="long"),
    ],
)
def test_a_bad_line_is_named_with_its_fault(line, named):
    with pytest.raises(BadInput, match=rf"checks\.jsonl, line 2: .*{named}.*Nothing was imported") as raised:
        list(read(LINE, line))
    assert "hunter2" not in str(raised.value)
