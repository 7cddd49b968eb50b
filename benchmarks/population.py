"""Makes a catalog of test servers that share hosts and providers as the official registry's servers do.

The sizes are counted, and the smaller ones grouped, from the registry's 10,602 remote endpoints of 13 August
2026, as collected by pvsmian/mcpdd (MIT).
"""

import itertools
import random
from collections.abc import Mapping

from muster.lab.script import Server

_ENDPOINTS = 10_602
_ENDPOINTS_PER_HOST = {
    1312: 1,
    99: 1,
    65: 1,
    57: 1,
    54: 1,
    35: 3,
    30: 2,
    18: 5,
    12: 8,
    8: 12,
    5: 15,
    3: 21,
    2: 123,
}
_HOSTS_PER_PROVIDER = {
    284: 1,
    207: 1,
    152: 1,
    125: 2,
    100: 2,
    72: 3,
    50: 4,
    25: 6,
    15: 8,
    8: 17,
    5: 24,
    3: 26,
    2: 112,
}


def population(size: int, mix: Mapping[str, int], seed: int = 0) -> list[Server]:
    """Return `size` servers. The shared hosts and providers are scaled in proportion to the catalog."""
    chance = random.Random(seed)
    providers = [
        f"shared-{number}.test"
        for number, hosts in enumerate(_scaled(_HOSTS_PER_PROVIDER, size))
        for _ in range(hosts)
    ]
    hosts = [f"tenant-{number}.{provider}" for number, provider in enumerate(providers)] + [
        f"mcp.gateway-{number}.test"
        for number, endpoints in enumerate(_scaled(_ENDPOINTS_PER_HOST, size))
        for _ in range(endpoints)
    ]
    alone = (f"mcp.provider-{number}.test" for number in itertools.count())
    kinds = chance.choices(list(mix), list(mix.values()), k=size)
    return [
        Server(kind, host, f"server-{number}")
        for number, (kind, host) in enumerate(zip(kinds, itertools.chain(hosts, alone), strict=False))
    ]


def _scaled(sizes: Mapping[int, int], catalog: int) -> list[int]:
    return [round(size * catalog / _ENDPOINTS) for size, count in sizes.items() for _ in range(count)]
