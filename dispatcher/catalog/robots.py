"""What each origin's robots.txt asks of us, and when a worker should read it again."""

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
    def __init__(self) -> None:
        self._read_at: dict[str, float] = {}
        self._rules: dict[str, str] = {}
        self._reading_until: dict[str, float] = {}
        self._unreached: set[str] = set()
        """Never read, since their names led nowhere. Their checks contact nobody, and so need not wait."""
        self._refused_once: set[str] = set()
        self._unsaved: list[dict[str, object]] = []

    def load(self, store: Store) -> None:
        query = "SELECT origin, toUnixTimestamp(read_at), rules FROM robots_reads FINAL"
        for origin, read_at, rules in store.stream(query):
            self._read_at[origin], self._rules[origin] = read_at, rules

    def forbid(self, endpoint: Endpoint) -> bool:
        origin = robots_origin(endpoint.url)
        if origin not in self._read_at:  # the store was away at the start, and the catalog is all we have
            return endpoint.robots_forbidden
        return forbids(self._rules.get(origin), endpoint.secret_url or endpoint.url)

    def split(self, endpoints: Iterable[Endpoint]) -> tuple[list[Endpoint], list[Endpoint]]:
        """Those that may be checked, and those that may not."""
        allowed, forbidden = partition(self.forbid, endpoints)
        return list(allowed), list(forbidden)

    def never_read(self, origin: str) -> bool:
        return origin not in self._read_at

    def is_awaited(self, origin: str, now: float) -> bool:
        """Whether the first read is under way, so that the origin's other checks must wait."""
        return self._being_read(origin, now) and self.never_read(origin) and origin not in self._unreached

    def is_due(self, origin: str, now: float) -> bool:
        if self.never_read(origin):
            return not self.is_awaited(origin, now)
        return not self._being_read(origin, now) and due_daily(origin, self._read_at[origin], now)

    def start_reading(self, origin: str, now: float, seconds: float) -> bool:
        """True if this job is to read robots.txt. Unless `settle` follows in time, another job gets to."""
        if due := self.is_due(origin, now):
            self._reading_until[origin] = now + seconds
        return due

    def settle(self, url: str, read: dict[str, str | None], checked: bool, now: float) -> None:
        """A file that could not be read keeps its rules until the next day."""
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
        """Bring the catalog's opt-outs in line with the rules."""
        changed = [endpoint for endpoint in endpoints if self.forbid(endpoint) != endpoint.robots_forbidden]
        if changed:
            forbidden = [endpoint.url for endpoint in changed if not endpoint.robots_forbidden]
            allowed = [endpoint.url for endpoint in changed if endpoint.robots_forbidden]
            set_opt_outs(store, "robots", forbidden, allowed, trusted_now(store))

    def _being_read(self, origin: str, now: float) -> bool:
        return now < self._reading_until.get(origin, 0)
