"""Finds out whether a host that works over IPv4 also accepts connections at its IPv6 addresses.

Many machines have no IPv6, or a route for it that leads nowhere, and a server must not be blamed for that.
A refused connection shows that we reached the host. Silence counts only if this process has lately reached
some other host over IPv6.
"""

import asyncio
from ipaddress import ip_address

from workers.probe.net.dialer import Dialer, connect_any
from workers.probe.net.urls import Origin
from workers.probe.steps.clock import Clock
from workers.probe.steps.failure import Failure, failure_of

_CONNECT_SECONDS = 2
_PROOF_SECONDS = 300
"""A connection over IPv6 shows for this long that our own IPv6 works."""


class Ipv6Test:
    """Tries hosts' IPv6 addresses, and remembers for the whole process when that last worked."""

    _proven_until = float("-inf")

    @classmethod
    async def finds_dead(cls, dialer: Dialer, origin: Origin, clock: Clock) -> bool:
        """Return whether the host has IPv6 addresses, and none of them accepts a connection."""
        _, host, port = origin
        addresses = [address for address in dialer.addresses_of(origin) if ":" in address]
        # The IPv6 address of localhost is not one that the server's owner has published.
        local = host.removesuffix(".").rpartition(".")[2] == "localhost"
        if local or not addresses or dialer.facts.address in addresses or clock.remaining < _CONNECT_SECONDS:
            return False
        stalled = clock.stalled
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                address, sock = await connect_any(addresses, port)
        except (Failure, OSError) as error:
            reason = "connect_timeout" if isinstance(error, TimeoutError) else failure_of(error).reason
        else:
            sock.close()
            if ip_address(address).is_global:
                cls._proven_until = clock.now() + _PROOF_SECONDS
            return False
        if reason not in ("connect_timeout", "host_unreachable"):
            return reason == "connection_refused"
        reachable = clock.now() < cls._proven_until or ip_address(addresses[0]).is_loopback
        return reachable and clock.stalled - stalled < _CONNECT_SECONDS / 4
