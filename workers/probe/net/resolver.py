"""Resolves names with c-ares, which needs no thread per look-up and says why one failed."""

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
        """Slow the first time, so call it before timing a look-up. An address needs no resolver."""
        self._channel = self._channel or aiodns.DNSResolver(
            self._servers,
            timeout=min(2, self._timeout / 4),
            tries=4,
            flags=pycares.ARES_FLAG_NOSEARCH | pycares.ARES_FLAG_EDNS,
        )
        return self._channel

    async def knows_the_root(self) -> bool | None:
        """Whether it answers for the one name that must exist. None if it answers, and knows no name."""
        try:
            async with asyncio.timeout(witness_seconds(self._timeout)):
                error = await self._error_of(".", "NS")
                if error == aiodns.error.ARES_ENODATA:
                    # Some forwarders pass on addresses only. One that has nothing for any name is broken.
                    return None if await self._error_of("invalid.", "A") == error else True
        except TimeoutError:
            return False
        return None if error == aiodns.error.ARES_ENOTFOUND else error is None

    async def is_cut_off(self) -> bool:
        """Whether it fails for a name that no cache holds, or can infer: the zone is unsigned."""
        try:
            async with asyncio.timeout(witness_seconds(self._timeout)):
                error = await self._error_of(f"{secrets.token_hex(8)}.root-servers.net.", "A")
        except TimeoutError:
            return True
        return error not in (None, aiodns.error.ARES_ENOTFOUND, aiodns.error.ARES_ENODATA)

    async def _error_of(self, name: str, kind: Literal["NS", "A"]) -> int | None:
        try:
            await self.open().query_dns(name, kind)
        except aiodns.error.DNSError as error:
            return int(error.args[0])
        return None

    async def resolve(self, name: str) -> tuple[list[str], list[str]]:
        """Its addresses, and the names that its CNAME chain leads through."""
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
