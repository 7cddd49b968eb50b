"""Fetches OAuth metadata and robots.txt files from hosts other than that of the server being checked.

Such a host has a rate limit of its own, so each fetch first waits until that limit allows a request. Many
servers share one login provider, so a worker fetches each document once for a whole batch of checks.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

import httpx

from workers.probe import METADATA_SECONDS, Document, Failure, Lookup, NoTurn, OnHold, Prober, Step, host_of
from workers.turns import GATHER_SECONDS, Turns, turn_request

Kind = Literal["metadata", "robots"]
_KEPT_BYTES = 4 * 2**20


class _Fetch:
    """Holds the three asyncio tasks that fetch one document.

    `lookup` resolves the host name, `turn` waits until the host's rate limit allows a request, and `page`
    reads the reply. The tasks are separate because the wait for the rate limit does not count against a
    check's timeout.
    """

    lookup: asyncio.Task[Lookup]
    turn: asyncio.Task[bool]
    page: asyncio.Task[Document | None]


class Documents:
    """Fetches and caches the OAuth metadata and robots.txt files that a batch of checks needs.

    This class handles only documents on hosts other than the checked server's. It keeps up to 4 MiB of them.
    """

    def __init__(
        self,
        prober: Prober,
        turns: Turns,
        host_gap: float,
        admits: Callable[[str, Sequence[str]], Awaitable[bool]],
    ) -> None:
        """Create an empty cache. `admits` decides whether a host at the given addresses may be contacted."""
        self.turns = turns
        self._admits = admits
        self._prober = prober
        self._gap = host_gap
        self._fetches: dict[tuple[Kind, httpx.URL], _Fetch] = {}
        self._kept_bytes = 0

    async def close(self) -> None:
        """Cancel the fetches that are still running although no check waits for them any more."""
        tasks = [task for fetch in self._fetches.values() for task in (fetch.lookup, fetch.turn, fetch.page)]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def fetch(self, kind: Kind, url: httpx.URL, patience: float) -> tuple[_Fetch, bool]:
        """Start fetching the URL, unless a check has done so already.

        Return the fetch and whether this call started it. The fetch waits at most `patience` seconds for the
        host's rate limit to allow a request.
        """
        if (kind, url) in self._fetches:
            return self._fetches[kind, url], False
        fetch = self._fetches[kind, url] = _Fetch()
        fetch.lookup = asyncio.create_task(self._prober.look_up(str(url)))
        fetch.turn = asyncio.create_task(self._take_turn(host_of(url), fetch, patience))
        fetch.page = asyncio.create_task(self._read(kind, url, fetch))
        return fetch, True

    async def _take_turn(self, host: str, fetch: _Fetch, patience: float) -> bool:
        if not (targets := (await fetch.lookup).targets):
            return True
        if not await self._admits(host, targets):
            return False
        now = time.monotonic()
        request = turn_request(host, targets, self._gap, (now, now + patience), patience)
        return not self.turns.on_hold(host) and await self.turns.take(request)

    async def _read(self, kind: Kind, url: httpx.URL, fetch: _Fetch) -> Document | None:
        page = None
        if await fetch.turn:
            page = await self._prober.fetch(url, fetch.lookup.result(), METADATA_SECONDS, kind == "metadata")
            if page.retry_after is not None:
                await self.turns.hold(host_of(url), page.retry_after, self._gap)
        size = len(page.body) + sum(map(len, page.step.headers.values())) if page else 0
        if page and self._kept_bytes + size <= _KEPT_BYTES:
            self._kept_bytes += size
        else:
            del self._fetches[kind, url]
        return page


class PacedFetcher:
    """Fetches documents, such as OAuth metadata, that one check needs from hosts other than its server's.

    Each request waits until its host's rate limit allows it. All these waits together last at most `patience`
    seconds.
    """

    def __init__(self, documents: Documents, patience: float) -> None:
        self.waited = 0.0
        self.patience = patience
        self._documents = documents

    async def get(self, kind: Kind, url: httpx.URL, seconds: float) -> Document:
        """Return the document, taking at most `seconds` in addition to any wait for the host's rate limit.

        Raise `NoTurn` if the rate limit allows no request in time, or `OnHold` if the host has answered 429.
        """
        fetch, sent = self._documents.fetch(kind, url, self.patience - self.waited)
        until = time.monotonic() + seconds
        await asyncio.wait([fetch.lookup], timeout=seconds)
        if not fetch.lookup.done():
            return Document(Step(kind, failure=Failure("resolver_unreachable")))

        queued_at = time.monotonic()
        await asyncio.wait([fetch.turn], timeout=max(0, self.patience - self.waited) + GATHER_SECONDS)
        waited = time.monotonic() - queued_at
        self.waited += waited
        if not (fetch.turn.done() and fetch.turn.result()):
            raise OnHold if self._documents.turns.on_hold(host_of(url)) else NoTurn

        await asyncio.wait([fetch.page], timeout=until + waited - time.monotonic())
        page = fetch.page.result() if fetch.page.done() else None
        return (page or Document(Step(kind, failure=Failure("read_timeout"))))._replace(sent=sent)
