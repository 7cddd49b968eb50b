from datetime import UTC, datetime

import pytest
from prometheus_client import REGISTRY

from muster_core.records.check import Check
from workers import metrics


def test_each_check_is_counted_with_the_phases_that_it_reached():
    now, times = datetime.now(UTC), [0, 10, 11, 25, 250, 251, 20_000, 20_001, None]
    blank = {"url": "", "round": now, "region": "", "attempt": 1, "checked_at": now, "outcome": "up"}
    metrics.count("counted", [Check(**blank, tls_ms=ms, total_ms=ms) for ms in times])
    # A worker that lags leaves out `total_ms`, and the check's other times are then as untrue.
    metrics.count("counted", [Check(**blank | {"outcome": "gated"}, tls_ms=5000)])

    def sample(name, **labels):
        return REGISTRY.get_sample_value(f"muster_{name}", {"region": "counted", **labels})

    assert sample("checks_total", outcome="up", reason="") == 9
    assert sample("check_phase_seconds_count", phase="tls") == 8
    assert sample("check_phase_seconds_sum", phase="tls") == pytest.approx(40.548)
    assert sample("check_phase_seconds_bucket", phase="tls", le="0.025") == 4
    assert sample("check_phase_seconds_count", phase="dns") == 0
