"""Holds what the rules remember from earlier rounds, such as whether each endpoint passed last time.

This memory is stored with each day's figures, and the analysis of the next day starts from it.
"""

import io
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from muster_core.method.tries import DAY

UNKNOWN, PASSED, FAILED = 0, 1, 2
FORGET_SECONDS = 7 * DAY

Keys = NDArray[np.uint64]

# `last` is the result of the endpoint's latest round that had a counted check: PASSED if any of them passed.
# Times are Unix seconds, and 0 means never.
_ENDPOINT = np.dtype(
    [
        ("last", "u1"),
        *((name, "u4") for name in ("seen_at", "passed_at", "failing_since", "platform", "plain_reply")),
    ]
)
_PROVIDER = np.dtype([("away_since", "u4"), ("excused", "?")])


@dataclass
class RegionHistory:
    """Holds what one region's earlier checks showed, such as which providers it cannot reach."""

    last: NDArray[np.uint8]
    """For each endpoint, whether it passed or failed this region's latest first try that counted."""
    providers: NDArray[Any]
    """Records, for each provider (a group of servers, usually one domain), whether this region reaches it.

    `away_since` is when the region stopped reaching the provider. `excused` says that this was so long ago
    that the provider's silence is not taken as a sign of a fault in our own network.
    """
    baseline: NDArray[np.int64] = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    """For each recent round that counted, how many providers were tested and how many stopped answering."""
    seen_at: int = 0
    counted_at: int = 0
    control_reply: int = 0
    """The hash of the usual reply from the URL that tests our own network, or 0 if it is unknown."""


@dataclass
class History:
    """Holds the results of earlier rounds that are needed to judge the next, by endpoint and region.

    The data is in arrays. The keys are the sorted hashes of URLs and of providers' names, and an endpoint or
    a provider has the same index in every array as its key has.

    Watched servers have rounds of their own, which are too small to compare with the ordinary rounds. The
    regions' histories are therefore kept apart for each interval, and `every` selects the interval in use.
    """

    endpoint_keys: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    provider_keys: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    endpoints: NDArray[Any] = field(default_factory=lambda: np.zeros(0, _ENDPOINT))
    platforms: list[str] = field(default_factory=lambda: [""])
    by_interval: dict[int, dict[str, RegionHistory]] = field(default_factory=dict)
    every: int = 0

    @property
    def regions(self) -> dict[str, RegionHistory]:
        return self.by_interval.setdefault(self.every, {})

    def of_rounds(self, every: int) -> Self:
        """Return a view of this history for the rounds with that interval. The ordinary rounds have 0."""
        return replace(self, every=every)

    def _all_regions(self) -> list[tuple[int, str, RegionHistory]]:
        return [(every, *named) for every, regions in self.by_interval.items() for named in regions.items()]

    def region(self, name: str) -> RegionHistory:
        """Return a region's history, and start an empty one for a new region."""
        if name not in self.regions:
            self.regions[name] = RegionHistory(
                np.zeros(len(self.endpoint_keys), np.uint8), np.zeros(len(self.provider_keys), _PROVIDER)
            )
        return self.regions[name]

    def begin_day(self, midnight: int, endpoints: Keys, providers: Keys) -> None:
        """Resize the arrays for a new day, given the hashes of that day's endpoints and providers.

        Endpoints and regions without a check in the last week are forgotten.
        """
        horizon = max(midnight - FORGET_SECONDS, 1)
        for every, name, region in self._all_regions():
            if region.seen_at < horizon:
                del self.by_interval[every][name]
        recent = self.endpoints["seen_at"] >= horizon
        away = self.away()
        endpoint_keys = np.union1d(self.endpoint_keys[recent], endpoints)
        provider_keys = np.union1d(self.provider_keys[away], providers)
        self.endpoints = _moved(self.endpoints, recent, self.endpoint_keys, endpoint_keys)
        for _, _, region in self._all_regions():
            region.last = _moved(region.last, recent, self.endpoint_keys, endpoint_keys)
            region.providers = _moved(region.providers, away, self.provider_keys, provider_keys)
        self.endpoint_keys, self.provider_keys = endpoint_keys, provider_keys

    def away(self) -> NDArray[np.bool_]:
        """Say for each provider whether any region has lost contact with it."""
        away = np.zeros(len(self.provider_keys), bool)
        for _, _, region in self._all_regions():
            away |= region.providers["away_since"] > 0
        return away

    def to_bytes(self) -> bytes:
        regions = self._all_regions()
        arrays: dict[str, Any] = {
            f"{number}.{part.name}": getattr(region, part.name)
            for number, (_, _, region) in enumerate(regions)
            for part in fields(RegionHistory)
        }
        archive = io.BytesIO()
        np.savez(
            archive,
            endpoint_keys=self.endpoint_keys,
            provider_keys=self.provider_keys,
            endpoints=self.endpoints,
            platforms=np.array(self.platforms, str),
            regions=np.array([name for _, name, _ in regions], str),
            intervals=np.array([every for every, _, _ in regions], int),
            **arrays,
        )
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, archive: bytes) -> Self:
        with np.load(io.BytesIO(archive)) as arrays:
            keys = arrays["endpoint_keys"], arrays["provider_keys"]
            history = cls(*keys, arrays["endpoints"], arrays["platforms"].tolist())
            for number, (every, name) in enumerate(zip(arrays["intervals"], arrays["regions"], strict=True)):
                parts = (arrays[f"{number}.{part.name}"] for part in fields(RegionHistory))
                history.of_rounds(int(every)).regions[str(name)] = RegionHistory(*parts)
            return history


def _moved(values: NDArray[Any], kept: NDArray[np.bool_], old_keys: Keys, new_keys: Keys) -> NDArray[Any]:
    """Copy the `kept` values from the positions of their old keys to the positions of their new keys."""
    moved = np.zeros(len(new_keys), values.dtype)
    moved[np.searchsorted(new_keys, old_keys[kept])] = values[kept]
    return moved
