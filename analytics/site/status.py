"""Gathers what one endpoint's page shows."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from analytics.build.days import WINDOW_DAYS
from analytics.discounts.decisions import Row
from analytics.site.cache import EndpointStatus, SiteData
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


def status(data: SiteData, endpoint: EndpointStatus) -> dict[str, Any]:
    if not (data.day and data.last_round):
        return {}
    until = data.last_round["round"]
    rounds = _MOST_CHECKS * (SLOW_TIER_ROUNDS if endpoint.slow else 1)
    span = timedelta(seconds=max(_LEAST_SPAN_SECONDS, rounds * data.last_round["round_seconds"]))
    since = min(until, endpoint.checked_at or until) - span
    url = endpoint.url
    checks = _queries.submit(data.rows, "checks", url=url, since=since, until=until, limit=_MOST_CHECKS)
    latency = _queries.submit(data.rows, "latency", url=url)
    past = _queries.submit(_history, data, data.day, url)
    observed = next(iter(data.rows("observed", url=url)), {})
    tools, history = _tools(data, observed.get("tool_hash")), past.result()
    return history | {
        "observed": observed,
        "tools": tools,
        "checks": _judged(data, checks.result(), history["unmeasured"]),
        "latency": latency.result(),
    }


def _history(data: SiteData, last: date, url: str) -> dict[str, Any]:
    empty: dict[str, Any] = {"days": [], "outages": [], "retired_in": [], "tools_changed_on": []}
    row = next(iter(data.rows("history", url=url)), empty)
    bars = {
        each["day"]: DayBar(each["day"], each["passed"], each["failed"], len(each["unmeasured"]))
        for each in row["days"]
    }
    days = (last - timedelta(back) for back in reversed(range(WINDOW_DAYS)))
    changed = sorted(row["tools_changed_on"])[-_MOST_CHANGES:]
    return {
        "strip": [bars.get(day) or DayBar(day) for day in days],
        "unmeasured": {start for each in row["days"] for start in each["unmeasured"]},
        "outages": sorted(row["outages"], key=lambda outage: outage["started_at"], reverse=True),
        "retired_in": row["retired_in"],
        "changes": changed and data.rows("tool_changes", url=url, days=changed, limit=_MOST_CHANGES),
    }


def _judged(data: SiteData, checks: list[Row], unmeasured: set[datetime]) -> list[Row]:
    """Marks the checks that count for nothing, and drops an error text that names an opted-out server."""
    for check in checks:
        check["discounted"] = (int(check["round"].timestamp()), check["region"]) in data.discounted
        check["set_aside"] = check["round"] in unmeasured and check["outcome"] != "unmeasured"
        check["detail"] = data.public(check["detail"])
    return checks


def _tools(data: SiteData, tool_hash: str | None) -> list[Tool]:
    stored = data.rows("tools", tool_hash=tool_hash) if tool_hash else []
    return [
        Tool(str(tool.get("name") or "(no name)"), " ".join(str(tool.get("description") or "").split()))
        for row in stored
        for tool in json.loads(row["tools"])[:_MOST_TOOLS]
        if isinstance(tool, dict)
    ]
