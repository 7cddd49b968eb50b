"""A name's addresses, found before a check so that it can be paced by them and then use those very ones."""

import itertools
import time

import msgspec

from muster_core.catalog.endpoint import parse_address
from workers.probe.net.resolver import Resolver
from workers.probe.steps.failure import Failure

ADDRESSES_TRIED = 8


class Lookup(msgspec.Struct):
    host: str = ""
    addresses: list[str] = []
    """In the order in which to try them, before the guard has seen them."""
    dns_ms: int | None = None
    failure: Failure | None = None
    targets: list[str] = []
    """Each address that may be connected to, in one spelling. Without any, nobody is contacted."""
    seconds: float = 0
    stalled: float = 0
    """How much of that time our own event loop stood still."""
    cnames: list[str] = []
    """The names that the host's CNAME chain leads through, in order. Anyone may have chosen them."""


async def look_up(resolver: Resolver, host: str) -> Lookup:
    if address := parse_address(host):
        return Lookup(host, [str(address)])
    resolver.open()
    started = time.perf_counter()
    addresses, cnames = await resolver.resolve(host)
    return Lookup(host, _alternating(addresses), round((time.perf_counter() - started) * 1000), cnames=cnames)


def _alternating(addresses: list[str]) -> list[str]:
    families = ([a for a in addresses if ":" not in a], [a for a in addresses if ":" in a])
    return [address for pair in itertools.zip_longest(*families) for address in pair if address]
