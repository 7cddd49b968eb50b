"""Lets the operator see why a region's round does not count (is discounted), and overrule that."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from muster_core.catalog.spelling import Spelling
from muster_core.errors import BadInput
from muster_core.store.client import Store, sql
from muster_core.store.clocks import after_last
from muster_core.text import printable

Row = dict[str, Any]

_REGIONS = "SELECT region FROM rounds WHERE round = {round:DateTime('UTC')} ORDER BY region"
_EXPIRED = "SELECT count() FROM expired_days WHERE day = toDate({round:DateTime('UTC')})"


def list_rounds(store: Store, first: date, last: date, *, everything: bool, limit: int) -> list[Row]:
    """Return a row for each region and round of checks between two days, the latest first.

    A row says whether those checks count towards uptime, and why. Without `everything`, only these rounds are
    returned: rounds that do not count, rounds that the operator overruled, and rounds with unanswered checks
    that may have been our fault.
    """
    return store.rows(sql(__package__, "list_rounds"), first=first, last=last, all=everything, limit=limit)


def overrule(
    store: Store, start: datetime, region: str | None, *, discounted: bool, reason: str
) -> list[str]:
    """Record the operator's decision on whether a round's checks count towards uptime.

    With `discounted` they do not count. If `region` is None, the decision covers every region. Return the
    regions affected. The next analysis changes the figures.
    """
    if not reason.strip():
        raise BadInput("Give a reason: it is published with the figures.")
    regions = [row["region"] for row in store.rows(_REGIONS, round=start)]
    if not regions:
        raise BadInput(f"No analysed round starts at {name_of(start)}. See `muster rounds list --all`.")
    if region is not None and region not in regions:
        raise BadInput(f"That round has no region {region!r}. It has: {', '.join(map(repr, regions))}.")
    if store.value(_EXPIRED, round=start):
        raise BadInput("The raw checks of that day have expired, so its figures are final.")
    chosen = regions if region is None else [region]
    decision = {"round": start, "discounted": discounted, "reason": Spelling(store).within(reason.strip())}
    decision["decided_at"] = after_last(store, "round_decisions", "decided_at")
    store.insert("round_decisions", [decision | {"region": name} for name in chosen])
    return chosen


def name_of(start: datetime) -> str:
    """Return a round's start time in the form that `muster rounds` prints and accepts."""
    return f"{start:%Y-%m-%dT%H:%M:%SZ}"


def status_of(row: Row) -> str:
    """Say in a few words whether one region's round of checks counts towards uptime."""
    if row["discounted"]:
        return f"discounted ({row['cause']})"
    if row["operator_reason"] is not None:
        return "restored (operator)"
    return "counts in part (no_witness)" if row["unwitnessed"] else "counts"


def without_witness(checks: int) -> str:
    """Tell the operator of checks that got no reply while nothing showed that our own network worked."""
    return (
        f"{checks:,} of this region's checks got no reply, and Muster cannot tell whether those servers are "
        "down or its own network is. Check the network and its DNS, or set MUSTER_CONTROL_URL"
    )


def region_trouble(row: Mapping[str, Any]) -> str:
    """Tell the operator why some or all of one region's checks in a round do not count."""
    region = printable(row["region"])
    if row["cause"] in ("", "no_witness"):
        return f"Some checks from {region} do not count: {without_witness(row['unwitnessed'])}."
    if row["cause"] == "operator":
        return f"The operator has decided that a round of checks from {region} does not count towards uptime."
    if row["cause"] == "false_passes":
        return (
            f"Region {region} passed servers that are down, so its checks do not count. "
            "Check its DNS resolver, and any proxy that its traffic goes through."
        )
    return (
        f"Many servers cannot be reached from {region}. The fault is probably in that region's network, "
        "so its checks do not count. "
        "Other regions are still measuring. See `muster rounds list`."
    )


def evidence_of(row: Row) -> str:
    """Explain in a few sentences why one region's round of checks counts towards uptime or does not."""
    if row["cause"] == "false_passes":
        return (
            "The region passed servers that are down. That happens when a DNS resolver or a proxy sends the "
            "checks to some other server."
        )
    said = []
    if row["operator_reason"] is not None:
        said.append(f"Operator: {row['operator_reason'].rstrip('.')}")
    elif row["unwitnessed"]:
        said.append(without_witness(row["unwitnessed"]))
    if row["cause"] == "portal":
        said.append("Nearly every provider gave the same reply without TLS, as a portal or a filter does")
    elif row["providers"]:
        said.append(
            f"{row['dropouts']:,} of {row['providers']:,} providers dropped out, "
            f"{row['expected']:,.1f} expected"
        )
    elif row["blackout"]:
        said.append(f"{row['silent']:,} providers failed before any HTTP reply, which is nearly all")
    elif not row["unwitnessed"]:
        said.append(
            f"{row['measured']:,} of {row['planned']:,} planned checks measured; none had passed before"
        )
    if row["reasons"]:
        said.append("Reasons: " + ", ".join(f"{name} {count:,}" for name, count in row["reasons"].items()))
    if others := [other for other in row["other_regions"] if other["providers"]]:
        said.append(
            "Elsewhere: "
            + ", ".join("{region} {dropouts:,} of {providers:,}".format(**other) for other in others)
        )
    if row["set_aside"]:
        doubt = (
            "no other region can tell if they are down" if row["flagged"] else "another region reaches them"
        )
        said.append(
            f"{len(row['set_aside']):,} providers have not answered for over a day, "
            f"and are not measured here: {doubt}"
        )
    return ". ".join(said) + "."
