"""Lists the tables in a day's folder. Each table has only the columns that its query in `sql/` names."""

from typing import NamedTuple

from analytics.privacy.logins import REPLY_FIELDS


class Table(NamedTuple):
    """Describes one table of the export.

    The columns' descriptions come from the comments of the ClickHouse view named in `view`. Rows are sorted
    by the `key` columns after hidden servers' names have been replaced with opaque ids, because sorting by
    the real names could reveal what an id stands for.
    """

    name: str
    view: str
    key: tuple[str, ...]
    description: str
    formats: tuple[str, ...] = ("csv", "parquet")


MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "json": "application/json",
    # A browser shows plain text, and would download these under their own types.
    "md": "text/plain",
    "sql": "text/plain",
}
_RAW = ("parquet",)

BANDS = Table("bands", "uptime_bands", ("day", "band"), "Endpoints and listings in each uptime band")
CENSUS = Table("census", "census", ("day", "dimension", "value"), "Endpoints, hosts and providers by value")
CHECKS = Table("checks", "checks", ("url", "round", "attempt"), "What the probe saw", _RAW)
PLANNED_CHECKS = Table("planned_checks", "planned_checks", ("url", "round"), "Each round's entries", _RAW)

TABLES = (
    Table("uptime", "uptime_30d", ("url",), "Each endpoint's uptime over the 30 days that end with the day"),
    Table("uptime_daily", "uptime_daily", ("url",), "Each endpoint's verdicts on the day, counted"),
    Table("verdicts", "verdicts", ("url", "round"), "Each endpoint's verdict in each round", _RAW),
    BANDS,
    CENSUS,
    Table("census_endpoints", "census_endpoints", ("url",), "What the census holds of each endpoint"),
    Table("era_moves", "era_moves", ("url", "round", "from_era", "to_era"), "The day's moves between eras"),
    Table(
        "tool_changes",
        "tool_changes",
        ("url", "round", "from_hash", "to_hash"),
        "The day's changes to tool definitions",
    ),
    Table(
        "endpoint_latency",
        "endpoint_latency",
        ("url", "region"),
        "Each endpoint's reachability and latency from each region",
    ),
    Table("region_latency", "region_latency", ("region",), "Each region's reachability and latency"),
    Table("outages", "day_outages", ("url", "started_at"), "Outages that touch the day, as at its end"),
    Table(
        "incidents",
        "day_incidents",
        ("provider", "platform", "reason", "started_at"),
        "Shared outages, likewise",
    ),
    Table("rounds", "rounds", ("round", "region"), "Each region's rounds, with discounts and evidence"),
    Table(
        "listings", "listings", ("url", "source", "listing", "added_at"), "The catalog of the last 30 days"
    ),
    Table(
        "registry_records",
        "registry_records",
        ("url", "source", "listing", "seen_at", "transport"),
        "What registries said of those endpoints",
    ),
    CHECKS,
    PLANNED_CHECKS,
    Table("plans", "plans", ("round",), "The length of each round, and when it closed", _RAW),
    Table(
        "decisions",
        "decisions",
        ("round", "region", "decided_at"),
        "The decisions by the operator or the dispatcher to discount or restore a round",
        _RAW,
    ),
    Table("tool_lists", "tool_lists", ("tool_hash",), "Tool definitions that no earlier day holds", _RAW),
)
PROSE = {
    "checks": tuple(REPLY_FIELDS),
    "decisions": ("reason",),
    "rounds": ("operator_reason",),
    "registry_records": ("version", "repository"),
}
"""In these columns, a text that names a hidden endpoint is left out. In others, it becomes an opaque id."""
ADOPTION_DIMENSIONS = ["outcome", "era", "dual_era", "protocol_version"]
