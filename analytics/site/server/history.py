"""Prepares the last 30 days of a status page: the strip of daily bars, the outages and the latency chart."""

import math
from datetime import date, timedelta
from typing import NamedTuple

from analytics.build.days import WINDOW_DAYS
from analytics.discounts.decisions import Row
from analytics.maintenance.uptime import own_uptimes_30d
from analytics.maintenance.windows import covering
from analytics.site.cache import SiteData, per_version
from analytics.site.server.causes import Cause, read_causes
from analytics.site.server.subject import Subject

_LEAST_VISIBLE = 12


class DayBar(NamedTuple):
    """Counts an endpoint's passed, failed and unmeasured rounds on one day, for the 30-day bar chart."""

    day: date
    passed: int = 0
    failed: int = 0
    unmeasured: int = 0

    def parts(self) -> list[tuple[str, float, float]]:
        """Return the bar's parts from the top, each as (verdict, start, height) in percent.

        Each part has a minimum height, so that one failed round in 48 is still visible.
        """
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


class Latency(NamedTuple):
    """Holds the latency chart: each region's days in order, and the upper edge (`top`) in ms."""

    regions: dict[str, dict[date, Row]]
    top: int


def histories_of(subject: Subject) -> dict[str, Row]:
    """Return the last 30 days' results and outages for each URL of the server that a page is about.

    Only the URL with the highest uptime gets daily counts, under `days`.
    """
    return {row["url"]: row for row in subject.data.rows("history", urls=subject.urls, lead=subject.lead.url)}


def own_uptime_of(subject: Subject) -> float | None:
    """Return the uptime that leaves out the server's maintenance windows."""
    data, lead = subject.data, subject.lead
    return own_uptimes(data).get(lead.url, lead.uptime) if lead.url in data.maintenance else lead.uptime


@per_version
def own_uptimes(data: SiteData) -> dict[str, float | None]:
    return own_uptimes_30d(data.store, data.day) if data.day else {}


def strip_of(days: list[tuple[date, int, int, int]], last: date) -> list[DayBar]:
    """Return a bar for each of the 30 days up to `last`, including the days without rounds."""
    bars = {counts[0]: DayBar(*counts) for counts in days}
    window = (last - timedelta(back) for back in reversed(range(WINDOW_DAYS)))
    return [bars.get(day) or DayBar(day) for day in window]


def outages_of(subject: Subject, histories: dict[str, Row]) -> list[Row]:
    """Return the outages of all URLs of the server that a page or feed is about, the latest first.

    A former URL contributes only the outages from the time when the server had it.
    """
    outages, former = [], subject.former
    for url, history in histories.items():
        retired_at, move = subject.data.endpoints[url].retired_at, former.get(url)
        mixed = dict(history["causes"])
        for stored in history["outages"]:
            start, end = stored["started_at"], stored["ended_at"]
            outage = stored | {"url": url, "retired": start in history["retired_in"], "unlisted": False}
            only_cause = Cause(stored["reason"], stored["failed_rounds"], start, None)
            outage["causes"] = read_causes(mixed[start]) if start in mixed else [only_cause]
            outage["planned"] = bool(covering(subject.data.maintenance.get(url, []), start))
            if retired_at and not end:
                # The endpoint is retired, but the figures will end its outage only after the next round.
                end = retired_at.replace(microsecond=0)
                outage |= {"ended_at": end, "retired": True}
            if move and (start >= move.dropped_at or (end and end <= move.added_at)):
                continue
            if move and (not end or end > move.dropped_at):
                outage |= {"ended_at": move.dropped_at, "retired": False, "unlisted": True}
                outage["causes"] = [
                    cause for cause in outage["causes"] if (cause.first_at or start) < move.dropped_at
                ]
            outages.append(outage)
    return sorted(outages, key=lambda outage: (outage["started_at"], outage["url"]), reverse=True)


def latency_of(subject: Subject) -> Latency:
    rows = subject.data.rows("latency", url=subject.lead.url)
    regions: dict[str, dict[date, Row]] = {}
    for row in sorted(rows, key=lambda row: (row["region"], row["day"])):
        regions.setdefault(row["region"], {})[row["day"]] = row
    slowest = max((row["p50_ms"] for row in rows if row["p50_ms"] is not None), default=None)
    if slowest is None:
        return Latency(regions, 0)
    power = 10 ** int(math.log10(max(slowest, 10)))
    return Latency(regions, next(step * power for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= slowest))
