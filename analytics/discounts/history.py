"""What the mass-failure test carries from round to round, and from one day's build to the next."""

import io
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

UNKNOWN, PASSED, FAILED = 0, 1, 2
DAY = 86_400
FORGET_SECONDS = 7 * DAY

Keys = NDArray[np.uint64]

# `last` is the latest counted, measured first check.
_ENDPOINT = np.dtype([("last", "u1"), ("seen_at", "u4")])
_PROVIDER = np.dtype([("away_since", "u4"), ("answered_at", "u4"), ("excused", "?")])


@dataclass
class RegionHistory:
    """The arrays run parallel to the keys in `History`. Times are Unix seconds, 0 for never."""

    endpoints: NDArray[Any]
    providers: NDArray[Any]
    # (providers, dropouts) of the latest counted rounds.
    baseline: NDArray[np.int64] = field(default_factory=lambda: np.zeros((0, 2), np.int64))


@dataclass
class History:
    """Endpoints and providers are known by the position of their hash among the sorted keys."""

    endpoint_keys: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    provider_keys: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    last_anywhere: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(0, np.uint8))
    regions: dict[str, RegionHistory] = field(default_factory=dict)

    def region(self, name: str) -> RegionHistory:
        if name not in self.regions:
            self.regions[name] = RegionHistory(
                np.zeros(len(self.endpoint_keys), _ENDPOINT), np.zeros(len(self.provider_keys), _PROVIDER)
            )
        return self.regions[name]

    def begin_day(self, midnight: int, endpoints: Keys, providers: Keys) -> None:
        """Forget what has not been measured for a week, and make room for the day's keys."""
        horizon = max(midnight - FORGET_SECONDS, 1)
        self.regions = {
            name: region
            for name, region in self.regions.items()
            if (region.endpoints["seen_at"] >= horizon).any()
        }
        recent = np.zeros(len(self.endpoint_keys), bool)
        telling = np.zeros(len(self.provider_keys), bool)
        for region in self.regions.values():
            recent |= region.endpoints["seen_at"] >= horizon
            telling |= (region.providers["answered_at"] >= horizon) | (region.providers["away_since"] > 0)

        endpoint_keys = np.union1d(self.endpoint_keys[recent], endpoints)
        provider_keys = np.union1d(self.provider_keys[telling], providers)
        self.last_anywhere = _moved(self.last_anywhere, recent, self.endpoint_keys, endpoint_keys)
        for region in self.regions.values():
            region.endpoints = _moved(region.endpoints, recent, self.endpoint_keys, endpoint_keys)
            region.providers = _moved(region.providers, telling, self.provider_keys, provider_keys)
        self.endpoint_keys, self.provider_keys = endpoint_keys, provider_keys

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {
            f"{number}.{part.name}": getattr(region, part.name)
            for number, region in enumerate(self.regions.values())
            for part in fields(RegionHistory)
        }
        archive = io.BytesIO()
        np.savez(
            archive,
            endpoint_keys=self.endpoint_keys,
            provider_keys=self.provider_keys,
            last_anywhere=self.last_anywhere,
            regions=np.array(list(self.regions), str),
            **arrays,
        )
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, archive: bytes) -> Self:
        with np.load(io.BytesIO(archive)) as arrays:
            regions = {
                str(name): RegionHistory(*(arrays[f"{number}.{part.name}"] for part in fields(RegionHistory)))
                for number, name in enumerate(arrays["regions"])
            }
            return cls(arrays["endpoint_keys"], arrays["provider_keys"], arrays["last_anywhere"], regions)


def _moved(values: NDArray[Any], kept: NDArray[np.bool_], old_keys: Keys, new_keys: Keys) -> NDArray[Any]:
    moved = np.zeros(len(new_keys), values.dtype)
    moved[np.searchsorted(new_keys, old_keys[kept])] = values[kept]
    return moved
