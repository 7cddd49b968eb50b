"""Puts a simulated run through ClickHouse and `analyze`, and reads back what a user would see."""

import numpy as np

from benchmarks.simulation.fleet import START
from benchmarks.simulation.scoring import NO_BAND, Verdicts
from benchmarks.simulation.world import ROUND_SECONDS

_DISCOUNTED = "SELECT toUInt32(round), toUInt8(region) FROM rounds WHERE discounted"
_UPTIME = """
SELECT toUInt32(substring(domain(url), 2, 7)), passed, failed, indexOf(['99.9+', '95-99.9', 'under-95'], band)
FROM uptime_30d WHERE day = (SELECT max(day) FROM analysed_days)
"""


def differences(store, shape, score):
    """Return how many distrusted rounds, and how many endpoints' uptimes, differ between store and score."""
    stored, bands = Verdicts.empty(shape), np.full(shape.endpoints, NO_BAND)
    discounted = np.zeros_like(score.discounted)
    for start, region in store.stream(_DISCOUNTED):
        discounted[(start - START) // ROUND_SECONDS, region] = True
    for endpoint, passed, failed, band in store.stream(_UPTIME):
        stored.passed[endpoint], stored.failed[endpoint], bands[endpoint] = passed, failed, (band or 0) - 1
    expected = score.measured
    wrong = (
        (stored.passed != expected.passed) | (stored.failed != expected.failed) | (bands != expected.bands())
    )
    return int((discounted != score.discounted).sum()), int(wrong.sum())
