"""Remembers the rules in each robots.txt, and decides when a worker should read the file again.

A robots.txt applies to one origin, which is a scheme, a host and a port. The file is read before the origin's
first check and then once a day. Only one job reads it at a time.
"""

from collections.abc import Iterable

from more_itertools import partition

from dispatcher.catalog.endpoints import Endpoint
from dispatcher.catalog.opt_outs import set_opt_outs
from dispatcher.planning.hints import due_daily
from muster_core.catalog.robots import forbids, robots_origin
from muster_core.store.client import Store
from muster_core.store.clocks import trusted_now
from muster_core.store.spool import Spool


class Robots:
    """The robots.txt rules of every known origin, and the reads that are in progress."""

    def __init__(self) -> None:
        self._read_at: dict[str, float] = {}
        self._rules: dict[str, str] = {}
        self._reading_until: dict[str, float] = {}
        self._unreached: set[str] = set()
        """Origins where a check ended without reaching robots.txt, such as a host name that does not resolve.

        Their other checks would contact nobody either, so they need not wait for the file.
        """
        self._refused_once: set[str] = set()
        self._unsaved: list[dict[str, object]] = []

    def load(self, store: Store) -> None:
        query = "SELECT origin, toUnixTimestamp(read_at), rules FROM robots_reads FINAL"
        for origin, read_at, rules in store.stream(query):
            self._read_at[origin], self._rules[origin] = read_at, rules

    def forbid(self, endpoint: Endpoint) -> bool:
        """Return whether robots.txt forbids checking the endpoint."""
        origin = robots_origin(endpoint.url)
        # The rules are unknown if ClickHouse was down at the start, so use the catalog's last answer.
        if origin not in self._read_at:
            return endpoint.robots_forbidden
        return forbids(self._rules.get(origin), endpoint.secret_url or endpoint.url)

    def split(self, endpoints: Iterable[Endpoint]) -> tuple[list[Endpoint], list[Endpoint]]:
        """Return the endpoints that may be checked, and the endpoints that robots.txt forbids."""
        allowed, forbidden = partition(self.forbid, endpoints)
        return list(allowed), list(forbidden)

    def never_read(self, origin: str) -> bool:
        return origin not in self._read_at

    def is_awaited(self, origin: str, now: float) -> bool:
        """Return whether the origin's checks must wait for the first read of its robots.txt to finish."""
        return self._being_read(origin, now) and self.never_read(origin) and origin not in self._unreached

    def is_due(self, origin: str, now: float) -> bool:
        """Return whether the worker that next checks this origin should also read its robots.txt."""
        if self.never_read(origin):
            return not self.is_awaited(origin, now)
        return not self._being_read(origin, now) and due_daily(origin, self._read_at[origin], now)

    def start_reading(self, origin: str, now: float, seconds: float) -> bool:
        """Reserve the read of an origin's robots.txt for one job, and return False if no read is due.

        If `finish_reading` is not called within `seconds`, another job may reserve the read.
        """
        if due := self.is_due(origin, now):
            self._reading_until[origin] = now + seconds
        return due

    def finish_reading(self, url: str, read: dict[str, str | None], checked: bool, now: float) -> None:
        """Record what a worker found when it was asked to read robots.txt, and end its claim on the file.

        `read` has the rules by origin, with None for a file that could not be read. Such a file keeps its
        previous rules until the next day. `checked` says whether the worker also checked the server at `url`.
        """
        origin = robots_origin(url)
        self._reading_until.pop(origin, None)
        if origin not in read:
            if checked and self.never_read(origin):
                self._unreached.add(origin)
            return
        self._unreached.discard(origin)
        rules = read[origin]
        if rules is None and not checked and self.never_read(origin) and origin not in self._refused_once:
            # The check was handed back, as after a 429, so its next try reads the file again.
            self._refused_once.add(origin)
            return
        self._refused_once.discard(origin)
        rules = self._rules.get(origin, "") if rules is None else rules
        self._read_at[origin], self._rules[origin] = now, rules
        self._unsaved.append({"origin": origin, "read_at": int(now), "rules": rules})

    def save(self, spool: Spool) -> None:
        unsaved, self._unsaved = self._unsaved, []
        spool.write("robots_reads", unsaved)

    def record_opt_outs(self, store: Store, endpoints: Iterable[Endpoint]) -> None:
        """Store an opt-out for each endpoint that robots.txt forbids, and lift it once checks are allowed."""
        changed = [endpoint for endpoint in endpoints if self.forbid(endpoint) != endpoint.robots_forbidden]
        if changed:
            forbidden = [endpoint.url for endpoint in changed if not endpoint.robots_forbidden]
            allowed = [endpoint.url for endpoint in changed if endpoint.robots_forbidden]
            set_opt_outs(store, "robots", forbidden, allowed, trusted_now(store))

    def _being_read(self, origin: str, now: float) -> bool:
        return now < self._reading_until.get(origin, 0)
