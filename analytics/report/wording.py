"""Writes figures and explains terms in the same words for the report, the site and the messages."""

import math
from datetime import timedelta

from analytics.build.days import WINDOW_DAYS
from analytics.discounts.decisions import Row
from muster_core.text import counted

ERAS_EXPLAINED = (
    "An era is a generation of MCP. Modern servers need no handshake. Handshake servers use Streamable HTTP "
    "and begin with an initialize request. HTTP+SSE is the oldest transport."
)
PROVISIONAL_EXPLAINED = (
    "Provisional means that it is too early to be sure of an endpoint's uptime. That is so until it has been "
    "observed on 7 days, and an uptime of 99.9% or more also needs 1,000 measured rounds."
)
TOKEN_RANGES = {
    "up-to-1k": "Up to 1,000",
    "up-to-5k": "1,001 to 5,000",
    "up-to-20k": "5,001 to 20,000",
    "up-to-50k": "20,001 to 50,000",
    "over-50k": "Over 50,000",
}


def lasting(length: timedelta) -> str:
    """Write a length of time in words, as in "90 minutes" or "3 days 23 hours"."""
    seconds = max(0, int(length.total_seconds()))
    minutes, hours = seconds // 60, seconds // 3600
    if hours < 2:
        return counted(seconds, "second") if minutes < 2 else counted(minutes, "minute")
    if hours < 72:
        parts = {"hour": hours, "minute": minutes % 60}
    else:
        parts = {"day": hours // 24, "hour": hours % 24}
    return " ".join(counted(count, unit) for unit, count in parts.items() if count)


def uptime(value: float | None) -> str:
    """Write an uptime as a percentage. It is rounded down, so that 99.899% never reads as 99.9%."""
    if value is None:
        return "-"
    return "100%" if value == 1 else f"{math.floor(round(value * 10_000, 6)) / 100:.2f}%"


def span(days: int, rounds: int) -> str:
    """Describe how much data a figure covers, as in "3 rounds on 1 day", or "30 days" if it has them all."""
    length = counted(days, "day")
    return length if days == WINDOW_DAYS else f"{counted(rounds, 'round')} on {length}"


def broken_logins_note(bands: list[Row]) -> str:
    """Say how many endpoints in the bands have a broken login, or nothing if none needs a login."""
    gated = sum(row["gated"] for row in bands)
    if not gated or bands[0]["login_broken"] is None:
        return ""
    broken = sum(row["login_broken"] for row in bands)
    return (
        f"Muster found a broken login at {broken:,} of the {counted(gated, 'endpoint')} behind a login "
        f"({percent(broken / gated)}). A login is broken if the users of at least one official client cannot "
        "log in. That does not lower a server's uptime."
    )


def number(count: int | None) -> str:
    return "-" if count is None else f"{count:,}"


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    # Rounding must not turn "nearly all" into "all", or "a few" into "none".
    return ">99.9%" if 0.999 < share < 1 else "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"
