"""Turns figures and codes into the words on a page. Each function is a template filter."""

import math
from datetime import UTC, datetime, timedelta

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
_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60))


def number(value: int | None) -> str:
    return "-" if value is None else f"{value:,}"


def counted(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def share(value: float | None) -> str:
    if value is None:
        return "-"
    return ">99.9%" if 0.999 < value < 1 else "<0.1%" if 0 < value < 0.001 else f"{value:.1%}"


def uptime(value: float | None) -> str:
    """Rounded down, so that it never reads as a better band than it is in."""
    if value is None:
        return "-"
    return "100%" if value == 1 else f"{math.floor(round(value * 10_000, 6)) / 100:.2f}%"


def lasting(length: timedelta) -> str:
    seconds = max(0, int(length.total_seconds()))
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return counted(seconds // size, unit)
    return counted(seconds, "second")


def rfc3339(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def meaning(reason: str) -> str:
    """An imported check may carry a code that this release does not know."""
    return REASONS[reason].meaning if reason in REASONS else reason


def explanation(endpoint: EndpointStatus) -> str:
    if endpoint.state == "unmeasured":
        return "No check of the last 7 days learned anything about it. That does not mean it is down."
    return meaning(endpoint.reason) or OUTCOMES[endpoint.state]


FILTERS = (number, counted, share, uptime, lasting, rfc3339, meaning, explanation)
