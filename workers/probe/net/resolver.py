"""Resolves host names with the c-ares library, which needs no threads and says why a look-up failed."""

import asyncio
import secrets
import socket
from typing import Literal

import aiodns
import pycares

from muster_core.records.jobs import witness_seconds
from workers.probe.steps.failure import Failure

# Sorting would open a socket towards each address before the guard has seen it.
_ARES_AI_NOSORT = 1 << 7


class Resolver:
    def __init__(self, servers: list[str], timeout: float) -> None:
        self._servers = servers
        self._timeout = timeout
        self._channel: aiodns.DNSResolver | None = None

    async def close(self) -> None:
        if self._channel:
            await self._channel.close()

    def open(self) -> aiodns.DNSResolver:
        """Return the c-ares resolver, creating it on first use.

        Creating it is slow, so call this before starting to time a look-up.
        """
        self._channel = self._channel or aiodns.DNSResolver(
            self._servers,
            timeout=min(2, self._timeout / 4),
            tries=4,
            flags=pycares.ARES_FLAG_NOSEARCH | pycares.ARES_FLAG_EDNS,
        )
        return self._channel

    async def knows_the_root(self) -> bool | None:
        """Return whether our DNS server can answer for the root zone, which shows that the DNS server works.

        Return None if the DNS server replies but seems to know no names at all.
        """
        try:
            async with asyncio.timeout(witness_seconds(self._timeout)):
                error = await self._error_of(".", "NS")
                if error == aiodns.error.ARES_ENODATA:
                    # Some forwarders pass on only address records. But a forwarder that gives the same empty
                    # answer for a name that cannot exist is broken.
                    return None if await self._error_of("invalid.", "A") == error else True
        except TimeoutError:
            return False
        return None if error == aiodns.error.ARES_ENOTFOUND else error is None

    async def is_cut_off(self) -> bool:
        """Return whether our DNS server has lost its connection to the rest of the DNS.

        The test asks for a random name in an unsigned zone, so that the answer cannot come from a cache.
        """
        try:
            async with asyncio.timeout(witness_seconds(self._timeout)):
                error = await self._error_of(f"{secrets.token_hex(8)}.root-servers.net.", "A")
        except TimeoutError:
            return True
        return error not in (None, aiodns.error.ARES_ENOTFOUND, aiodns.error.ARES_ENODATA)

    async def invented_addresses(self) -> list[str] | None:
        """Return the addresses that our DNS server gives for a random name that cannot exist.

        An honest DNS server gives none, so the list is empty. Return None if the DNS server did not answer.
        """
        try:
            async with asyncio.timeout(witness_seconds(self._timeout)):
                return (await self.resolve(f"{secrets.token_hex(8)}.invalid."))[0]
        except (Failure, TimeoutError) as error:
            return [] if isinstance(error, Failure) and error.reason == "name_not_found" else None

    async def _error_of(self, name: str, kind: Literal["NS", "A"]) -> int | None:
        """Make a DNS query, and return its c-ares error code, or None if the query succeeded."""
        try:
            await self.open().query_dns(name, kind)
        except aiodns.error.DNSError as error:
            return int(error.args[0])
        return None

    async def resolve(self, name: str) -> tuple[list[str], list[str]]:
        """Return the name's addresses and the names in its chain of CNAME records, or raise `Failure`."""
        try:
            found = await self.open().getaddrinfo(name, type=socket.SOCK_STREAM, flags=_ARES_AI_NOSORT)
        except aiodns.error.DNSError as error:
            codes = aiodns.error
            reason = {
                codes.ARES_ENOTFOUND: "name_not_found",
                codes.ARES_ENODATA: "name_not_found",
                codes.ARES_EBADNAME: "name_not_found",
                codes.ARES_ESERVFAIL: "dns_failure",
            }.get(error.args[0], "resolver_unreachable")
            raise Failure(reason, error.args[1]) from None
        if not found.nodes:
            raise Failure("name_not_found", "the name has no address")
        addresses = list(dict.fromkeys(_text(node.addr[0]) for node in found.nodes))
        names = (_text(link.name).lower().removesuffix(".") for link in found.cnames)
        # The hosts file gives a name as its own alias.
        return addresses, [link for link in dict.fromkeys(names) if link != name.removesuffix(".")]


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="replace")
