import tracemalloc

from analytics.build.analyze import analyze
from analytics.export import files
from analytics.export.session import own_session
from analytics.export.tables import CHECKS
from analytics.privacy.withholding import find_hidden
from tests.analytics.export.exported import query
from tests.analytics.history import at, check, url, write

ROWS, ROW_BYTES = 300_000, 1500
BULK = """
INSERT INTO raw_checks (url, round, attempt, checked_at, outcome, server_name)
SELECT concat('https://', hex(SHA256(toString(number)))), {round:DateTime('UTC')} AS start,
    1, start, 'up', repeat('x', {size:UInt32})
FROM numbers({rows:UInt32});
INSERT INTO day_verdicts (day, build, url)
SELECT toDate(round), (SELECT build FROM day_builds), url FROM raw_checks WHERE server_name != ''
"""


def test_neither_muster_nor_the_store_holds_a_day_in_memory(store, tmp_path, monkeypatch):
    write(store, [check(url(0), at())])
    analyze(store)
    store.execute(BULK, round=at(), size=ROW_BYTES, rows=ROWS)
    monkeypatch.setitem(files._SETTINGS, "max_memory_usage", ROWS * ROW_BYTES // 2)
    parameters = {
        "day": at().date(),
        "build": store.value("SELECT build FROM day_builds"),
        "expired": False,
        "checks": "checks",
    }
    path = tmp_path / "checks.parquet"
    with own_session(store) as session:
        rule = find_hidden(session)
        tracemalloc.start()
        try:
            files.Writer(session, rule).write(CHECKS, tmp_path / "checks", parameters)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert query(f"SELECT count() FROM '{path}'") == [(ROWS + 1,)]
    assert peak < path.stat().st_size / 10
