"""Gathers each server's uptime, outages and maintenance for a calendar month, and lays them out."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Any

from analytics.discounts.decisions import Row
from analytics.maintenance.uptime import ROUND_LENGTHS, OwnUptime, own_uptimes
from analytics.maintenance.windows import Window, read_windows
from analytics.report.text import Section
from analytics.report.wording import number, uptime
from analytics.simulated import is_simulated
from muster_core.durations import in_short
from muster_core.errors import BadInput
from muster_core.store.client import Store, sql
from muster_core.text import counted

_SERVERS = sql(
    __package__, "month_servers", round_lengths=ROUND_LENGTHS, listed_spans=sql("analytics", "listed_spans")
)
_DAYS = "SELECT day FROM analysed_days WHERE rounds > 0 ORDER BY day"
_OUTAGES = """
SELECT url, started_at, ended_at, reason FROM outages
WHERE started_at < {until:DateTime('UTC')} AND ifNull(ended_at > {since:DateTime('UTC')}, true)
ORDER BY started_at
"""
_TERMS = [
    "Uptime is the share of the measured time in which the server passed. It leaves out the rounds of checks "
    'that touch a maintenance window, and "with maintenance" counts those rounds too.',
    '"Measured" is the share of the period in which the server passed or failed. The rest counts neither for '
    "nor against its uptime.",
    "An outage is two or more failed rounds in a row, and lasts until the next pass. Only its time within "
    "the month and outside maintenance is counted.",
]


def gather_month(store: Store, month: date, now: datetime) -> dict[str, Any]:
    """Return the figures of the UTC calendar month that `month` lies in, as far as it has come at `now`."""
    first = month.replace(day=1)
    name = first.isoformat()[:7]
    analysed = [day for (day,) in store.stream(_DAYS)]
    days = [day for day in analysed if day.replace(day=1) == first and day <= now.date()]
    if not days:
        known = f" There are figures from {analysed[0]} to {analysed[-1]}." if analysed else ""
        raise BadInput(f"No round of {name} has been analysed.{known}")
    since = datetime(first.year, first.month, 1, tzinfo=UTC)
    end = (since + timedelta(31)).replace(day=1)
    until = min(end, now.replace(microsecond=0))
    seconds = int((until - since).total_seconds())

    windows, own = read_windows(store, since), own_uptimes(store, first, days[-1])
    outages = defaultdict(list)
    for row in store.rows(_OUTAGES, since=since, until=until):
        outages[row.pop("url")].append(row)
    servers = []
    for row in store.rows(_SERVERS, first=first - timedelta(1), last=days[-1], since=since, until=until):
        url = row["url"]
        planned = [one for one in windows.get(url, []) if one.starts_at < until]
        clipped = _clipped(outages[url], since, until, row["measured_until"])
        unplanned = [*_unplanned(clipped, planned, own.get(url))]
        lengths = [outage["seconds"] for outage in unplanned]
        servers.append(
            {
                "name": row["name"],
                "url": url,
                "private": bool(row["private"]),
                "uptime": own[url].uptime if url in own else row["uptime"],
                "uptime_with_maintenance": row["uptime"],
                "measured": min(1, row["measured_seconds"] / max(1, seconds)),
                "outage_count": len(unplanned),
                "outage_seconds": sum(lengths),
                "longest_outage_seconds": max(lengths, default=0),
                "outages_in_maintenance": len(clipped) - len(unplanned),
                "maintenance_seconds": sum(one.seconds_within(since, until) for one in planned),
                "outages": unplanned,
                "maintenance": [{"starts_at": one.starts_at, "ends_at": one.ends_at} for one in planned],
            }
        )
    return {
        "month": name,
        "since": since,
        "until": until,
        "complete": until == end,
        "days": (until - timedelta(seconds=1) - since).days + 1,
        "days_measured": len(days),
        "simulated": is_simulated(store),
        "servers": servers,
    }


def _clipped(outages: list[Row], since: datetime, until: datetime, measured_until: datetime) -> list[Row]:
    """Return the outages with the start (`from`) and the end (`until`) of their part in the month.

    An outage that has not ended is known only up to the end of the server's last measured round.
    """
    parts = (
        one | {"from": max(since, one["started_at"]), "until": min(until, one["ended_at"] or measured_until)}
        for one in outages
    )
    return [one for one in parts if one["from"] < one["until"]]


def _unplanned(outages: list[Row], windows: list[Window], own: OwnUptime | None) -> Iterator[Row]:
    """Yield the outages that have a failed round outside maintenance, each with its `seconds` outside it."""
    for outage in outages:
        start, end = outage.pop("from"), outage.pop("until")
        planned = sum(window.seconds_within(start, end) for window in windows)
        if not (planned and own) or any(start <= round < end for round in own.failed_rounds):
            yield outage | {"seconds": int((end - start).total_seconds()) - planned}


def month_sections(report: dict[str, Any]) -> Iterator[Section]:
    """Yield the sections that `muster report --month` prints, as text or as Markdown."""
    servers = report["servers"]
    title = f"Uptime of {'simulated servers' if report['simulated'] else 'each server'} in {report['month']}"
    notes = [f"Muster measured on {report['days_measured']} of {counted(report['days'], 'day')}."]
    if not report["complete"]:
        notes.insert(0, f"The month is not over. This report covers it up to {report['until']:%F %R} UTC.")
    if private := len({one["url"] for one in servers if one["private"]}):
        notes.append(f"It names {counted(private, 'private server')}, which a published site does not show.")
    yield Section(f"{title} (UTC)", notes=notes)

    uses = Counter(one["name"] for one in servers)
    headers = ["uptime", "with maintenance", "measured", "outages", "in total", "longest", "maintenance"]
    yield Section(
        "Servers",
        ["server", *(f">{header}" for header in headers)],
        [
            [
                one["name"] if uses[one["name"]] == 1 else f"{one['name']} at {one['url']}",
                *(uptime(one[key]) for key in ("uptime", "uptime_with_maintenance", "measured")),
                number(one["outage_count"]),
                *(
                    in_short(one[f"{key}_seconds"]) if one[f"{key}_seconds"] else "-"
                    for key in ("outage", "longest_outage", "maintenance")
                ),
            ]
            for one in servers
        ],
    )
    yield Section("How to read this", notes=_TERMS)
