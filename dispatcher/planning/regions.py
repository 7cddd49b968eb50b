"""Tracks which regions belong to the fleet, and which are healthy enough for a full share of checks."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from muster_core.store.client import Store, sql
from muster_core.store.clocks import after_last


class Regions(NamedTuple):
    """Lists the regions that get checks in one round: a full share if `healthy`, a few if `on_trial`."""

    healthy: Sequence[str]
    on_trial: Sequence[str] = ()
    """Regions whose recent rounds went badly, which get just enough checks to show a recovery."""
    partners: Collection[str] = ()
    """The regions that other people run, which are never given a private endpoint or a login."""

    def own(self) -> "Regions":
        """Return only the regions that the operator runs, leaving out those that partners run.

        If none is left, the result has the placeholder region "none", so that checks can still be planned.
        """
        healthy, on_trial = ([one for one in some if one not in self.partners] for some in self[:2])
        return Regions(healthy, on_trial) if healthy else Regions(on_trial or ["none"])


class FleetNow(NamedTuple):
    """What the dispatcher knows of the regions at this moment, apart from the results of a round."""

    live: Sequence[str] = ()
    partners: frozenset[str] = frozenset()
    resting: Collection[str] = ()
    """The regions whose checks go to other regions for a while. `running/region_rest.py` finds them."""
    walled: frozenset[str] = frozenset()
    """The regions whose own network answers 429 to everything."""


def split_regions(live: Collection[str], troubled: Collection[str]) -> Regions:
    """Decide which of the `live` regions, those that have a worker, get a full share of a round's checks.

    A region in `troubled`, whose last two rounds went badly, is put on trial: it gets just enough checks to
    show when it has recovered. If every live region is troubled, they all get a full share.
    """
    healthy = sorted(region for region in live if region not in troubled)
    return Regions(healthy, sorted({*live} - {*healthy})) if healthy else Regions(sorted(live))


def expected_regions(store: Store) -> set[str]:
    """Return the regions that have joined the fleet and have not been retired."""
    query = "SELECT region FROM region_events GROUP BY region HAVING argMax(event, at) = 'joined'"
    return {region for (region,) in store.stream(query)}


def record_regions(store: Store, regions: Collection[str], event: Literal["joined", "retired"]) -> None:
    now = after_last(store, "region_events", "at")
    store.insert("region_events", [{"region": region, "event": event, "at": now} for region in regions])


def troubled_regions(store: Store) -> set[str]:
    """Return the regions whose last two rounds were distrusted by analytics or measured almost nothing."""
    return {region for (region,) in store.stream(sql(__package__, "troubled_regions"))}
