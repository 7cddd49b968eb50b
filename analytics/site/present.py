"""Works out what is wrong right now, and says it in the sentences with which the home page begins."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from analytics.site.cache import EndpointStatus, SiteData, per_version
from analytics.site.directory import directory
from analytics.site.wording import listed, shown_state
from muster_core.text import counted

# Each condition, the most urgent first, with what is said of one server in it and of several.
_CONDITIONS = {
    "failing": ("is failing", "are failing"),
    "impaired": ("answers but fails for some users", "answer but fail for some users"),
    "unknown": ("has no recent result", "have no recent result"),
    "maintenance": ("is in maintenance", "are in maintenance"),
    "new": ("is not yet checked", "are not yet checked"),
    "working": ("is working", "are working"),
}
_MEASURED = ("failing", "impaired", "working")


class Summary(NamedTuple):
    """Says how some servers are doing. `tone` is the name of the state whose colour goes with it."""

    headline: str
    rest: str
    tone: str


def _last_condition(endpoint: EndpointStatus) -> str:
    """Return the endpoint's condition, supposing that its result is still fresh."""
    if endpoint.maintenance_until:
        return "maintenance"
    if endpoint.is_new:
        return "new"
    if endpoint.available is False:
        return "failing"
    # An earlier pass must not reassure anyone while the latest round could not be measured.
    if endpoint.available is None or endpoint.unmeasured_reason:
        return "unknown"
    return "working" if endpoint.works else "impaired"


def _condition(data: SiteData, endpoint: EndpointStatus, now: datetime) -> str:
    last = _last_condition(endpoint)
    return "unknown" if last in _MEASURED and data.is_stale(endpoint, now) else last


def worst_first(data: SiteData, endpoints: Iterable[EndpointStatus], now: datetime) -> list[EndpointStatus]:
    """Sort endpoints by how urgent their condition is, and then by name."""
    order = [*_CONDITIONS]
    return sorted(
        endpoints,
        key=lambda each: (
            order.index(_condition(data, each, now)),
            (data.names.get(each.url) or [each.url])[0].casefold(),
        ),
    )


class Present:
    """Counts a set of endpoints by their condition at any moment, without going through them again."""

    def __init__(self, data: SiteData, endpoints: list[EndpointStatus]) -> None:
        self.total = len(endpoints)
        self.states = Counter(map(shown_state, endpoints))
        self.failing: list[EndpointStatus] = []
        """The endpoints that failed their latest round outside maintenance, the newest failure first."""
        self.losing_sessions = self.broken_logins = 0
        self._last = Counter[str]()
        self._deadlines: dict[str, list[datetime]] = defaultdict(list)
        for each in endpoints:
            self._last[last := _last_condition(each)] += 1
            if last in _MEASURED:
                self._deadlines[last].append(data.fresh_until(each))
            if last == "failing":
                self.failing.append(each)
            elif last != "maintenance":
                self.losing_sessions += each.state == "up" and each.sessions_not_shared
                self.broken_logins += each.state == "gated" and bool(each.login_failing_clients)
        self.failing.sort(key=lambda each: each.outage_since or each.checked_at or 0, reverse=True)
        for deadlines in self._deadlines.values():
            deadlines.sort()

    def summary(self, now: datetime, noun: str = "server", *, unreachable: bool = False) -> Summary:
        """Say how the endpoints are doing. `unreachable` means that the latest checks could not count."""
        counts, stale = self._last.copy(), 0
        for name, deadlines in self._deadlines.items():
            stale += (expired := bisect_left(deadlines, now))
            counts[name] -= expired
        counts["unknown"] += stale
        subject = f"the {noun}" if self.total == 1 else f"the {counted(self.total, noun)}"
        if not self.total:
            return Summary("This site shows no server that is being checked.", "", "unmeasured")
        if counts["new"] == self.total:
            return Summary("No figures yet.", f"Muster has yet to check {subject}.", "unmeasured")
        if counts["unknown"] and not (counts["working"] or counts["impaired"]):
            if stale and not counts["failing"]:
                return Summary(f"Muster has no recent result for {subject}.", "", "degraded")
            if unreachable or not counts["failing"]:
                return Summary(f"Muster cannot measure {subject} right now.", "", "degraded")
        first, *others = [name for name in _CONDITIONS if counts[name]]
        # A few servers that were not measured are less of a story than the many that work.
        if first not in _MEASURED and counts["working"] > counts["unknown"]:
            first, others = "working", [first, *others[:-1]]
        count = counts[first]
        whole = f"The {noun}" if count == 1 else f"All {counted(count, noun)}"
        who = f"{count:,} of {counted(self.total, noun)}" if others else whole
        rest = [f"{counts[name]:,} {_CONDITIONS[name][counts[name] != 1]}" for name in others]
        tone = {"failing": "down", "working": "up", "maintenance": "maintenance"}.get(first, "degraded")
        return Summary(
            f"{who} {_CONDITIONS[first][count != 1]}.",
            f"{listed(rest)}." if rest else "",
            "unmeasured" if tone == "up" and counts["unknown"] else tone,
        )


@per_version
def present(data: SiteData) -> Present:
    """Return the counts for all the endpoints that the site shows and Muster still checks."""
    return Present(data, directory(data).current)
