from datetime import UTC, datetime

from prometheus_client import REGISTRY

from muster_core.records.check import Check
from workers import metrics


def test_a_batch_is_counted_as_if_each_time_had_been_observed():
    now, times = datetime.now(UTC), [0, 10, 11, 25, 250, 251, 20_000, 20_001, None]
    blank = {"url": "", "round": now, "region": "", "attempt": 1, "checked_at": now, "outcome": "up"}
    metrics.count("at-once", [Check(**blank, tls_ms=ms) for ms in times])
    for ms in times[:-1]:
        metrics.PHASES.labels("one-by-one", "tls").observe(ms / 1000)

    def samples(region):
        every = (sample for family in REGISTRY.collect() for sample in family.samples)
        return {
            (sample.name, sample.labels.get("le")): sample.value
            for sample in every
            if sample.labels.items() >= {("region", region), ("phase", "tls")}
            and "created" not in sample.name
        }

    assert samples("at-once") == samples("one-by-one") != {}
