"""Gathers what one endpoint's page shows."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from analytics.build.days import WINDOW_DAYS
from analytics.discounts.decisions import Row
from analytics.site.edition import Edition, EndpointStatus
from muster_core.records.plan import SLOW_TIER_ROUNDS

_MOST_CHECKS = 10
_LEAST_SPAN_SECONDS = 5 * 3600
_MOST_CHANGES = 10
_MOST_TOOLS = 200
_LEAST_VISIBLE = 12

_queries = ThreadPoolExecutor(8, thread_name_prefix="query")


class DayBar(NamedTuple):
    day: date
    passed: int = 0
    failed: int = 0
    unmeasured: int = 0

    def parts(self) -> list[tuple[str, float, float]]:
        """Its bar from the top, as (verdict, start, height) in percent. One round in 48 is still visible."""
        counts = {"fail": self.failed, "unmeasured": self.unmeasured, "pass": self.passed}
        weights = {
            verdict: max(_LEAST_VISIBLE, 100 * count / sum(counts.values()))
            for verdict, count in counts.items()
            if count
        }
        parts, start = [], 0.0
        for verdict, weight in weights.items():
            height = 100 * weight / sum(weights.values())
            parts.append((verdict, round(start, 1), round(height, 1)))
            start += height
        return parts or [("unplanned", 0, 100)]


class Tool(NamedTuple):
    name: str
    description: str


def status(edition: Edition, endpoint: EndpointStatus) -> dict[str, Any]:
    if not (edition.day and edition.last_round):
        return {}
    until = edition.last_round["round"]
    rounds = _MOST_CHECKS * (SLOW_TIER_ROUNDS if endpoint.slow else 1)
    span = timedelta(seconds=max(_LEAST_SPAN_SECONDS, rounds * edition.last_round["round_seconds"]))
    since = min(until, endpoint.checked_at or until) - span
    url = endpoint.url
    history = edition.history(url)
    changed = [build for _, build, tally in history if tally.tool_changes][:_MOST_CHANGES]
    doubtful = [build for day, build, tally in history if tally.unmeasured and day >= since.date()]

    def on(builds: list[int], query: str) -> list[Row]:
        return edition.rows(query, url=url, builds=builds, limit=_MOST_CHANGES) if builds else []

    checks = _queries.submit(edition.rows, "checks", url=url, since=since, until=until, limit=_MOST_CHECKS)
    outages = _queries.submit(edition.outages, [url])
    changes = _queries.submit(on, changed, "tool_changes")
    unmeasured = _queries.submit(on, doubtful, "unmeasured")
    latency = _queries.submit(edition.rows, "latency", url=url)
    observed = next(iter(edition.rows("observed", url=url)), {})
    counted = {day: DayBar(day, tally.passed, tally.failed, tally.unmeasured) for day, _, tally in history}
    days = (edition.day - timedelta(back) for back in reversed(range(WINDOW_DAYS)))
    return {
        "observed": observed,
        "tools": _tools(edition, observed.get("tool_hash")),
        "strip": [counted.get(day) or DayBar(day) for day in days],
        "outages": outages.result(),
        "checks": _judged(edition, checks.result(), {row["round"] for row in unmeasured.result()}),
        "changes": changes.result(),
        "latency": latency.result(),
    }


def _judged(edition: Edition, checks: list[Row], unmeasured: set[datetime]) -> list[Row]:
    """Marks the checks that count for nothing, and drops an error text that names an opted-out server."""
    for check in checks:
        check["discounted"] = (int(check["round"].timestamp()), check["region"]) in edition.discounted
        check["set_aside"] = check["round"] in unmeasured and check["outcome"] != "unmeasured"
        check["detail"] = edition.public(check["detail"])
    return checks


def _tools(edition: Edition, tool_hash: str | None) -> list[Tool]:
    stored = edition.rows("tools", tool_hash=tool_hash) if tool_hash else []
    return [
        Tool(str(tool.get("name") or "(no name)"), " ".join(str(tool.get("description") or "").split()))
        for row in stored
        for tool in json.loads(row["tools"])[:_MOST_TOOLS]
        if isinstance(tool, dict)
    ]
