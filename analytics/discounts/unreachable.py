"""Reports when Muster cannot reach the servers, and cannot tell whether the fault is theirs or its own.

That is the case when every region's checks in a round are left out of the figures as our own probable fault.
No server passes or fails such a round, so an outage would go unseen. The webhook, the log, the terminal and
the site all use this module's words to say so.

No server is measured either when the only working region passes servers that are down. Such a round raises
the same alarm in other words.
"""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from itertools import takewhile
from typing import Any

from analytics.discounts.decisions import Row
from analytics.freshness import is_stale
from muster_core.store.client import Store, sql
from muster_core.text import printable

_CAUSES = {
    "portal": "Nearly all gave the same reply or refusal, as they would behind a login portal or a filter.",
    "no_witness": "Nothing shows that the network and DNS work in {regions}.",
}
_ADVICE = (
    "Check the network, then see `muster rounds list`. To let Muster tell the two cases apart, set "
    "MUSTER_CONTROL_URL to an address that always answers."
)
_ADVICE_ON_FALSE_PASSES = (
    "Check the DNS resolver there, and any proxy that the checks go through. Then see `muster rounds list`."
)
_DAY_BEFORE_LAST = "SELECT max(day) - (max(day) > toDate(0)) FROM analysed_days WHERE rounds > 0"


def reach_by_round(store: Store, first: date, preview: int = 0) -> list[Row]:
    """Return how many servers were reached in each round from the day `first` on, oldest first.

    `preview` is the number of a preview whose rounds are added. Like an outage, an alarm about watched
    servers takes two rounds in a row, so the first such round is left out.
    """
    rounds, lost = [], defaultdict[int, bool](bool)
    for row in store.rows(sql(__package__, "reach"), first=first, preview=preview):
        if not (row["every"] and row["unreachable"]) or lost[row["every"]]:
            rounds.append(row)
        lost[row["every"]] = row["unreachable"]
    return rounds


def recent_reach(store: Store) -> list[Row]:
    """Return how many servers were reached in each round of the last two days that have figures."""
    return reach_by_round(store, store.value(_DAY_BEFORE_LAST))


def unreachable_rounds(rounds: list[Row]) -> list[Row]:
    """Return the latest rounds in a row in which the servers could not be reached, the newest first.

    The ordinary rounds are looked at first, and then those of each interval at which servers are watched.
    """
    for every in sorted({row["every"] for row in rounds}):
        own = [row for row in reversed(rounds) if row["every"] == every]
        in_use = not every or not is_stale(own[0]["round"], every, rounds[-1]["round"])
        if in_use and (lost := list(takewhile(lambda row: row["unreachable"], own))):
            return lost
    return []


def what_happened(row: Mapping[str, Any], whose: str = "your") -> str:
    """Describe a round in which no region could measure the servers, without advice for the operator."""
    servers, lost, regions = row["servers"], row["servers"] - row["reached"], _regions(row)
    if row["cause"] == "false_passes":
        return (
            f"Checks from {regions} pass servers that are down, so those checks do not count. "
            "Until this ends, no server is measured."
        )
    if servers == 1:
        what = f"{whose.capitalize()} server cannot be reached from {regions}. Either it is down"
    elif lost == servers:
        what = (
            f"None of {whose} {servers:,} servers can be reached from {regions}. Either all of them are down"
        )
    else:
        what = (
            f"{lost:,} of {whose} {servers:,} servers cannot be reached from {regions}. Either they are down"
        )
    unmeasured = "it is not measured" if servers == 1 else f"none of the {servers:,} is measured"
    return f"{what}, or the network that Muster checks from is. Until this ends, {unmeasured}."


def alarm(row: Mapping[str, Any]) -> str:
    """Tell the operator that no region could measure the servers in a round, and what to do about it."""
    if row["cause"] == "false_passes":
        return f"{what_happened(row)} {_ADVICE_ON_FALSE_PASSES}"
    cause = _CAUSES.get(row["cause"], "").format(regions=", ".join(map(printable, row["regions"])))
    return " ".join(filter(None, [what_happened(row), cause, _ADVICE]))


def all_clear(row: Mapping[str, Any]) -> str:
    """Tell the operator that checks count again, after rounds in which no server could be measured."""
    if not row["reached"]:
        return "Muster's own network works, so failures count again. No server passed its first check."
    return f"Servers are measured again: {row['reached']:,} of {row['servers']:,} passed their first check."


def _regions(row: Mapping[str, Any]) -> str:
    return " or ".join(f'"{printable(region)}"' for region in row["regions"])
