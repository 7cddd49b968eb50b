"""What each origin's robots.txt asks of us, and when a worker should read it again."""

from collections.abc import Iterable
from datetime import UTC, datetime

from dispatcher.catalog import Endpoint
from dispatcher.hints import due_daily
from dispatcher.opt_outs import set_robots_opt_outs
from muster_core.robots import forbids, origin_of
from muster_core.spool import Spool
from muster_core.store import Store


class Robots:
    def __init__(self) -> None:
        self._read_at: dict[str, float] = {}
        self._rules: dict[str, str] = {}
        self._reading: set[str] = set()
        self._unsaved: list[dict[str, object]] = []

    def load(self, store: Store) -> None:
        query = "SELECT origin, toUnixTimestamp(read_at), rules FROM robots_reads FINAL"
        for origin, read_at, rules in store.stream(query):
            self._remember(origin, read_at, rules)

    def forbid(self, endpoint: Endpoint) -> bool:
        if not self._rules and not endpoint.robots_forbidden:
            return False
        origin = origin_of(endpoint.url)
        if origin not in self._read_at:  # the store was away at the start, and the catalog is all we have
            return endpoint.robots_forbidden
        return forbids(self._rules.get(origin), endpoint.url)

    def split(self, endpoints: Iterable[Endpoint]) -> tuple[list[Endpoint], list[Endpoint]]:
        """Those that may be checked, and those that may not."""
        sides: tuple[list[Endpoint], list[Endpoint]] = ([], [])
        for endpoint in endpoints:
            sides[self.forbid(endpoint)].append(endpoint)
        return sides

    def is_due(self, endpoint: Endpoint, now: float) -> bool:
        origin = origin_of(endpoint.url)
        return origin not in self._reading and due_daily(origin, self._read_at.get(origin, 0), now)

    def claim(self, endpoint: Endpoint, now: float) -> bool:
        """True if this endpoint's job is to read its origin's robots.txt. `settle` must follow."""
        if due := self.is_due(endpoint, now):
            self._reading.add(origin_of(endpoint.url))
        return due

    def settle(self, url: str, read: dict[str, str | None], now: float) -> None:
        """A file that could not be read keeps its rules until the next day."""
        origin = origin_of(url)
        self._reading.discard(origin)
        if origin in read:
            rules = read[origin]
            rules = self._rules.get(origin, "") if rules is None else rules
            self._remember(origin, now, rules)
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
            set_robots_opt_outs(store, forbidden, allowed, datetime.now(UTC))

    def _remember(self, origin: str, read_at: float, rules: str) -> None:
        self._read_at[origin] = read_at
        self._rules.pop(origin, None)
        if rules:
            self._rules[origin] = rules
