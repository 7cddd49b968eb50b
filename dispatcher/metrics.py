"""The dispatcher's metrics."""

from prometheus_client import Counter, Gauge

ROUNDS = Counter("muster_rounds_planned", "Rounds planned.")
PLANNED = Gauge("muster_planned_checks", "First checks planned in the current round.")
DEFERRED = Gauge("muster_deferred_endpoints", "Due endpoints that their host had no room for in this round.")
QUEUED = Gauge("muster_queued_batches", "Batches waiting for a worker.", ["region"])
