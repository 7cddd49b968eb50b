"""Turns figures and codes into the words on a page. Each function is a template filter."""

import math
from datetime import UTC, datetime, timedelta

from analytics.report.layout import counted, number, percent, span
from analytics.site.cache import EndpointStatus
from muster_core.records.reasons import OUTCOMES, REASONS

BANDS = {"99.9+": "99.9% or more", "95-99.9": "95% to 99.9%", "under-95": "Under 95%"}
ERAS = {"modern": "Modern", "handshake": "Handshake", "sse": "HTTP+SSE", "unknown": "Unknown"}
AUTH_KINDS = {
    "none": "Nothing: it is open",
    "oauth": "An OAuth login",
    "token": "A login, without OAuth metadata",
    "basic": "A user name and password",
    "x402": "A payment, with x402 terms",
    "payment": "A payment, without terms",
    "forbidden": "It refuses strangers",
}


def uptime(value: float | None) -> str:
    """Rounded down, so that it never reads as a better band than it is in."""
    if value is None:
        return "-"
    return "100%" if value == 1 else f"{math.floor(round(value * 10_000, 6)) / 100:.2f}%"


def lasting(length: timedelta) -> str:
    seconds = max(0, int(length.total_seconds()))
    minutes, hours = seconds // 60, seconds // 3600
    if hours < 2:
        return counted(seconds, "second") if minutes < 2 else counted(minutes, "minute")
    if hours < 72:
        parts = {"hour": hours, "minute": minutes % 60}
    else:
        parts = {"day": hours // 24, "hour": hours % 24}
    return " ".join(counted(count, unit) for unit, count in parts.items() if count)


def rfc3339(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def meaning(reason: str) -> str:
    """An imported check may carry a code that this release does not know."""
    return REASONS[reason].meaning if reason in REASONS else reason


def standing(endpoint: EndpointStatus) -> str:
    """Its state, unless it is not being checked."""
    return "retired" if endpoint.retired_at else "not yet checked" if endpoint.is_new else endpoint.state


def obstacle(endpoint: EndpointStatus) -> str:
    """Why its latest round has no verdict."""
    if endpoint.unmeasured_reason == "not_counted":
        return "Its latest checks did not count, since the fault may have been ours."
    return meaning(endpoint.unmeasured_reason)


def explanation(endpoint: EndpointStatus) -> str:
    if endpoint.retired_at:
        return f"It left the catalog on {endpoint.retired_at:%Y-%m-%d}, and is no longer checked."
    if endpoint.is_new:
        return "No round of the last 30 days has checked it. A new endpoint shows once its first is analysed."
    if endpoint.state == "unmeasured":
        why = obstacle(endpoint) or "The fleet has no result for it from its latest rounds."
        return f"{why} Nothing was learned in the last 7 days, which does not mean that it is down."
    return meaning(endpoint.reason) or OUTCOMES[endpoint.state]


FILTERS = (number, counted, span, percent, uptime, lasting, rfc3339, meaning, standing, obstacle, explanation)
