"""Gathers the warnings for the card at the top of a server's page, from all of the server's endpoints."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from analytics.discounts.decisions import Row
from analytics.site.cache import EndpointStatus
from analytics.site.server.regions import Reach, limited_reach
from analytics.site.server.subject import Subject
from analytics.tool_diffs import read_tools, stored_lists
from muster_core.method.signs import signs_in_all, texts_of
from muster_core.records.broken_logins import OFFICIAL_CLIENTS
from muster_core.records.findings.injection import SIGNS
from muster_core.records.findings.tools import APPS

_HEADINGS = {
    "sessions_not_shared": "Its replicas do not share sessions.",
    "session_restarted": "It can lose a session.",
    "slow_to_wake": "It can be slow to wake.",
    "undeclared_tools": "Apps do not see its tools.",
    "login_by_redirect": "Apps cannot start its login.",
    "login_without_401": "Apps cannot start its login.",
    "review_incomplete": "Not all of it was reviewed.",
}
"""The findings that get in a user's way, apart from those which the card words in a way of their own."""
_MOST_ENDPOINTS = 3
"""Only this many endpoints have their tools searched for a quotation, or their regions compared."""
_MOST_QUOTES = 5
_MOST_BYTES = 2 * 2**20


class Quote(NamedTuple):
    """Holds a possible sign of prompt injection: its finding, the tool that has it and the passage."""

    code: str
    tool: str
    passage: str


class Cautions(NamedTuple):
    """Holds what a visitor should know before using one endpoint."""

    endpoint: EndpointStatus
    signs: list[str]
    quotes: tuple[Quote, ...]
    faults: dict[str, str]
    """The heading of each finding that gets in a user's way, by its code."""
    failing_clients: list[str] | None
    """The official clients that cannot connect. It is None if some cannot, but it is not known which."""
    refusing_apps: list[str]
    reach: Reach | None

    @property
    def hinders_apps(self) -> bool:
        """Say whether one of the faults can keep any app from connecting."""
        return bool(self.faults.keys() - {"review_incomplete"})


def failing_clients(observed: Row) -> list[str] | None:
    """Return the official clients that cannot connect, or None if some cannot but they are not known."""
    if working := observed.get("working_clients"):
        return [client for client in OFFICIAL_CLIENTS if client not in working]
    if observed.get("era") == "modern" and observed.get("dual_era") is False:
        return [client for client in OFFICIAL_CLIENTS if client.endswith("-1")]
    return None if "some_clients_fail" in observed.get("findings", ()) else []


def cautions_of(subject: Subject, observed: dict[str, Row], now: datetime) -> list[Cautions]:
    """Return the cautions of each endpoint that has any, beginning with signs of prompt injection."""
    data, found = subject.data, []
    suspect = (row["tool_hash"] for row in observed.values() if SIGNS.keys() & row["findings"])
    hashes = [*dict.fromkeys(filter(None, suspect))][:_MOST_ENDPOINTS]
    lists = stored_lists(data.store, hashes, _MOST_BYTES) if hashes else {}
    for position, endpoint in enumerate(subject.endpoints):
        row = observed.get(endpoint.url, {})
        findings = row.get("findings", ())
        signs = [code for code in findings if code in SIGNS]
        text = lists.get(row.get("tool_hash", ""))
        is_fresh = not data.is_stale(endpoint, now)
        cautions = Cautions(
            endpoint,
            signs,
            _quotes(text) if signs and text else (),
            {code: heading for code, heading in _HEADINGS.items() if code in findings},
            failing_clients(row),
            [app.name for app in APPS.values() if app.code in findings],
            limited_reach(data, endpoint) if position < _MOST_ENDPOINTS and is_fresh else None,
        )
        # The state of the best endpoint is the card's own headline.
        is_troubled = position > 0 and (endpoint.available is False or endpoint.login_failing_clients)
        if is_troubled or any(cautions[1:]) or cautions.failing_clients is None:
            found.append(cautions)
    return sorted(found, key=lambda each: (not each.quotes, not each.signs))


@lru_cache(maxsize=16)
def _quotes(stored_list: str) -> tuple[Quote, ...]:
    """Return the first signs of prompt injection in a stored list of tools."""

    def every() -> Iterator[Quote]:
        for name, tool in (read_tools(stored_list) or {}).items():
            texts = texts_of(tool)
            for code, passage in signs_in_all(texts):
                yield Quote(code, name, _as_written(passage, texts))

    return tuple(islice(every(), _MOST_QUOTES))


def _as_written(passage: str, texts: list[str]) -> str:
    """Return a passage with its own capitals, which the search for signs drops."""
    pattern = re.compile(r"\s+".join(map(re.escape, passage.split())), re.IGNORECASE)
    return next((found[0] for text in texts if (found := pattern.search(text))), passage)
