"""Looks up a host's IP addresses before its check, so that rate limits can be applied to each address."""

import itertools
import time

import msgspec

from muster_core.catalog.endpoint import parse_address
from workers.probe.net.resolver import Resolver
from workers.probe.steps.failure import Failure

ADDRESSES_TRIED = 8


class Lookup(msgspec.Struct):
    """Holds the result of resolving one host name, or the failure to resolve it."""

    host: str = ""
    addresses: list[str] = []
    """All the host's IP addresses, in the order in which to try them.

    Private addresses have not been filtered out yet.
    """
    dns_ms: int | None = None
    failure: Failure | None = None
    targets: list[str] = []
    """The IP addresses that the check may connect to, each of whose rate limits it must respect."""
    seconds: float = 0
    stalled: float = 0
    """Our own event loop was blocked for this part of the look-up's `seconds`."""
    cnames: list[str] = []
    """These are the names that the host's CNAME records lead through, in order. They are untrusted text."""


async def look_up(resolver: Resolver, host: str) -> Lookup:
    if address := parse_address(host):
        return Lookup(host, [str(address)])
    resolver.open()
    started = time.perf_counter()
    addresses, cnames = await resolver.resolve(host)
    return Lookup(host, _alternating(addresses), round((time.perf_counter() - started) * 1000), cnames=cnames)


def _alternating(addresses: list[str]) -> list[str]:
    """Order the addresses so that IPv4 and IPv6 take turns, beginning with IPv4."""
    families = ([a for a in addresses if ":" not in a], [a for a in addresses if ":" in a])
    return [address for pair in itertools.zip_longest(*families) for address in pair if address]
