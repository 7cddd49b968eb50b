"""Makes up 35 days of checks for the demo's servers, analyses them and exports yesterday's data.

Run this module with Muster's data folder as its argument. No server is probed. The made-up server list and
regions have "simulated" in their names, so that pages, reports and the export show that the data is not real.
"""

import hashlib
import json
import random
import sys
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from analytics import simulated
from analytics.export.daily import export_now
from dispatcher.catalog.endpoints import Endpoint
from dispatcher.catalog.sources import records
from dispatcher.catalog.sources.replies import read_reply
from dispatcher.catalog.sources.source import Source
from dispatcher.planning.hints import Hint, Hints
from dispatcher.planning.planner import PendingCheck
from dispatcher.planning.regions import FleetNow, Regions
from dispatcher.planning.timing import Timing
from dispatcher.running.open_round import OpenRound
from dispatcher.running.region_watch import Baselines
from muster.lab import script
from muster.lab.demo_properties import properties_of, registry_reply
from muster.lab.servers import KINDS
from muster.local.services import open_store
from muster_core.catalog.endpoint import identity_provider_of, provider_of
from muster_core.catalog.listing import Listing
from muster_core.method.tries import SILENT
from muster_core.records.broken_logins import OFFICIAL_CLIENTS
from muster_core.records.check import ToolList
from muster_core.records.jobs import CheckSummary
from muster_core.records.plan import Plan, PlannedCheck
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store

DAYS = 35
REGIONS = tuple(f"simulated-{region}" for region in script.REGIONS)
_ROUND = timedelta(hours=1)
_ROUNDS = range(DAYS * 24)

# The faults of the made-up history are given by the numbers of their rounds.
LOST_ROUNDS = {300: REGIONS[1], 301: REGIONS[1], 302: REGIONS[1], 590: REGIONS[2], 771: REGIONS[0]}
PROVIDER_OUTAGE = range(655, 659)
_SILENT_ROUNDS = range(420, 436)
_CLIENTS = list(OFFICIAL_CLIENTS)

_REASONS = {
    "broken": "rpc_error",
    "login": "login_required",
    "page": "not_mcp",
    "gone": "wrong_path",
    "failing": "server_error",
    "hanging": "read_timeout",
    "throttling": "throttled",
}


@cache
def _tool_list(topic: str, place: str, retooled: bool) -> ToolList:
    names = [
        f"list_{topic}",
        f"search_{topic}",
        *(["list_tasks", "search_tasks"] if retooled else [f"count_{topic}"]),
    ]
    tools = json.dumps(
        [
            {
                "name": name,
                "description": f"{name.replace('_', ' ').capitalize()} in the {place}.",
                "inputSchema": {"type": "object", "properties": {}},
            }
            for name in sorted(names)
        ]
    )
    return ToolList(hashlib.sha256(tools.encode()).hexdigest(), tools)


class _ServerHistory:
    """Makes up the past checks of one demo server, leading up to how the live demo server behaves today."""

    def __init__(self, server: script.Server, now: datetime) -> None:
        self.server = server
        self.url = f"https://{server.host}/{server.name}/mcp"
        self.provider = provider_of(server.host)
        self.endpoint = Endpoint(self.url, None, server.host, self.provider, "standard")
        self.properties = properties_of(server)
        # A few servers are added to the list late, and a few are removed from it early.
        number = int(server.name.rpartition("-")[2])
        self.listed = range(
            4 * number if number % 15 == 7 else 0, 400 + 2 * number if number % 40 == 13 else len(_ROUNDS)
        )
        self._random = dice = random.Random(server.name)
        self._modern_from = dice.randrange(-150, len(_ROUNDS))
        self._retooled_at = dice.randrange(3 * len(_ROUNDS))
        self._usual_ms = {region: dice.randrange(90, 700) for region in REGIONS}
        self._certificate_ends = now.replace(microsecond=0) + timedelta(days=dice.randrange(5, 90))
        self._died_at = dice.randrange(len(_ROUNDS) - 3) if server.kind == "failing" else 0
        self._down = set(PROVIDER_OUTAGE if self.provider == script.BIG_PROVIDER else ())
        for _ in range(dice.choice([0, 0, 0, 0, 0, 0, 1, 3])):
            start = dice.choice(_ROUNDS)
            self._down |= set(range(start, start + dice.randrange(1, 9)))
        usability = random.Random(f"usability of {server.name}")
        self._tokens_a_tool = usability.choice([40, 90, 200, 450, 1500])
        self._has_apps = usability.random() < 0.06
        self._locked_out = usability.choice([[], [], [], [], _CLIENTS[2:], _CLIENTS])
        broke_at = usability.randrange(len(_ROUNDS) - 48)
        self._login_broken = range(broke_at, broke_at + usability.choice([72, len(_ROUNDS), len(_ROUNDS)]))

    def check(self, number: int, start: datetime, region: str, attempt: int) -> dict[str, Any]:
        """Make up one check of this server, and return it as a row for the table `raw_checks`.

        `number` counts the hours of the made-up history. The row has only the columns that a real check with
        the same outcome would fill.
        """
        return self._seen(number, region) | {
            "url": self.url,
            "round": start,
            "region": region,
            "attempt": attempt,
            "checked_at": start + timedelta(seconds=8 * attempt),
            "total_ms": int(self._usual_ms[region] * self._random.uniform(0.8, 1.4)),
        }

    def _seen(self, number: int, region: str) -> dict[str, Any]:
        """Make up what a check of this server from the region found in hour `number` of the history."""
        if LOST_ROUNDS.get(number) == region:
            return {"outcome": "down", "reason": "name_not_found"}
        name = self.server.kind
        if name != "throttling" and (number in self._down or self._random.random() < 0.002):
            return {"outcome": "down", "reason": "connection_reset"}
        if number < self._died_at or (KINDS[name].era == "modern" and number < self._modern_from):
            name = "session"
        kind = KINDS[name]
        seen: dict[str, Any] = {"outcome": kind.outcome, "reason": _REASONS.get(name, ""), "era": kind.era}
        seen |= {"protocol_version": kind.version, "certificate_expires_at": self._certificate_ends}
        properties = self.properties
        seen |= properties.tls_setup._asdict() | {"ipv6": properties.ipv6, "platform": properties.platform}
        if kind.outcome == "gated":
            seen |= {"identity_provider": identity_provider_of(self.url, properties.issuer_host)}
            seen |= self._login_review(number) if number % 24 == 0 else {}
            return seen | {"auth_kind": "oauth", "oauth_pkce": True, "oauth_registration": True}
        if kind.outcome != "up":
            return seen
        retooled = number >= self._retooled_at
        failing = _CLIENTS[::2] if name == "modern" else _CLIENTS[2:] if properties.null_cursor else []
        return seen | {
            "sdk": properties.sdk,
            "failing_clients": failing,
            "working_clients": [client for client in _CLIENTS if client not in failing],
            "auth_kind": "none",
            "dual_era": name == "dual",
            "described": True,
            "capabilities": ["tools"],
            "findings": ["notification_not_202"] if name == "stateless" else [],
            "tool_count": 4 if retooled else 3,
            "tool_hash": _tool_list(properties.topic, properties.place, retooled).tool_hash,
            "tool_tokens": self._tokens_a_tool * (4 if retooled else 3),
            "mcp_apps": self._has_apps,
        }

    def _login_review(self, number: int) -> dict[str, Any]:
        """Make up what the daily review of this server's login found in hour `number` of the history."""
        clients = self._locked_out if number in self._login_broken else []
        found = ["login_broken"] if clients else []
        return {
            "reviewed": True,
            "findings": found,
            "review_findings": found,
            "login_failing_clients": clients,
        }


class _Dispatcher:
    """Makes up the checks of the demo's history, one round at a time.

    A round is one hourly pass over all the servers. The real scheduler's code decides which failed checks are
    retried, and from which region.
    """

    def __init__(self, lives: list[_ServerHistory]) -> None:
        self.lives = {life.url: life for life in lives}
        self._hints: Hints = defaultdict(Hint)
        self._baselines = Baselines()

    def play(self, number: int, start: datetime, checks: list[PendingCheck]) -> list[dict[str, Any]]:
        """Make up one hourly pass over the servers, and return its checks and retries as database rows."""
        timing = Timing(_ROUND.seconds, Settings().check_timeout)
        round = OpenRound(int(start.timestamp()), timing, Regions(REGIONS), len(checks))
        round.begin(self._baselines, FleetNow(REGIONS))
        rows = []
        while checks:
            made = []
            for check in checks:
                if not (region := round.region_for(check)):
                    round.finished.append(check)
                    continue
                if check.tries:
                    round.prepare_next_try(check, self._hints[check.endpoint.url])
                url = check.endpoint.url
                rows.append(row := self.lives[url].check(number, start, region, check.attempt))
                seen = CheckSummary(
                    outcome=row["outcome"], reason=row["reason"], silent=row["reason"] in SILENT
                )
                round.note(region, check, seen, self._hints[url], round.start)
                self._hints[url].learn(seen, round.start, deep=False)
                made.append(check)
            checks = made + round.look_at_regions(FleetNow(REGIONS))
        round.close(self._hints)
        return rows


def simulate(store: Store, now: datetime) -> None:
    """Write a made-up list of servers, and 35 days of hourly checks of them, to the database.

    The last checks start a few minutes before `now`.
    """
    first = now.replace(second=0, microsecond=0) - timedelta(minutes=2) - _ROUNDS[-1] * _ROUND
    lives = [_ServerHistory(server, now) for server in script.population()]
    listings = [
        Listing(
            source=simulated.SOURCE,
            listing=life.server.name,
            url=life.url,
            host=life.server.host,
            provider=life.provider,
            added_at=first + life.listed.start * _ROUND,
            retired_at=first + life.listed.stop * _ROUND if life.listed.stop in _ROUNDS else None,
        )
        for life in lives
    ]
    store.insert("listing_spans", listings)
    late = {life.server: first + life.listed.start * _ROUND for life in lives if life.listed.start}
    registry = Source(simulated.SOURCE, "file")
    read_reply(registry, registry_reply({life.server: life.url for life in lives}, late, now))
    records.keep(store, registry, registry.name, first)
    wordings = {(life.properties.topic, life.properties.place) for life in lives}
    store.insert(
        "raw_tool_lists", [_tool_list(*words, later) for words in wordings for later in (False, True)]
    )
    dispatcher = _Dispatcher(lives)
    for day in range(DAYS):
        starts = {number: first + number * _ROUND for number in _ROUNDS[day * 24 :][:24]}
        _store_rounds(store, dispatcher, starts)


def _store_rounds(store: Store, dispatcher: _Dispatcher, starts: dict[int, datetime]) -> None:
    plans, planned = [], []
    checks: list[dict[str, Any]] = []
    for number, start in starts.items():
        lives = [life for life in dispatcher.lives.values() if number in life.listed]
        closes_at = start + timedelta(minutes=1)
        plans.append(Plan(round=start, round_seconds=_ROUND.seconds, planned=len(lives), closes_at=closes_at))
        firsts = []
        for turn, life in enumerate(lives, number):
            region = REGIONS[turn % len(REGIONS)]
            planned.append(PlannedCheck(life.url, start, region, life.server.host, life.provider))
            firsts.append(PendingCheck(life.endpoint, int(start.timestamp()), region))
        if number not in _SILENT_ROUNDS:
            checks += dispatcher.play(number, start, firsts)
    store.insert("raw_planned_checks", planned)
    store.insert("raw_checks", checks)
    store.insert("raw_plans", plans)


if __name__ == "__main__":
    _settings, _now = Settings(home=Path(sys.argv[1])), datetime.now(UTC)
    with open_store(_settings) as _store:
        simulate(_store, _now)
        export_now(_store, _settings.export_folder, "", _now, only=_now.date() - timedelta(days=1))
