"""Writes the JSON body of a webhook, with the facts for programs and a sentence in `text` for people."""

import html
from datetime import datetime
from typing import Any

from analytics.discounts.decisions import region_trouble
from analytics.discounts.unreachable import alarm, all_clear
from analytics.events.due import Event
from analytics.events.tool_details import tool_change_text, tool_details
from analytics.report.layout import lasting
from muster_core.records.broken_logins import login_warning
from muster_core.records.reasons import REASONS
from muster_core.store.client import Store
from muster_core.text import some

_ACCESS = {
    "none": "no login",
    "unknown": "a login or a payment",
    "oauth": "an OAuth login",
    "token": "a login without OAuth metadata",
    "basic": "a user name and password",
    "x402": "an x402 payment",
    "payment": "a payment",
    "forbidden": "permission, as it refuses unknown clients",
}


def message(store: Store, event: Event) -> dict[str, Any]:
    """Return the body that is posted for an event."""
    details = dict(event.details)
    if event.event == "tool_change":
        details |= tool_details(store, details["from_hash"], details["to_hash"])
    names = [name for name in event.listings if name != event.url]
    subject = f"{some(names)} ({some([event.url])})" if names else some([event.url])
    return {
        "id": event.id,
        "event": event.event,
        "at": f"{event.at:%Y-%m-%dT%H:%M:%SZ}",
        "url": event.url,
        "listings": event.listings,
        "details": details,
        # Slack reads mentions and links from &, < and >, and formatting from much else unless told not to.
        "text": html.escape(_sentence(event.event, subject, details), quote=False),
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _sentence(event: str, subject: str, details: dict[str, Any]) -> str:
    if event in ("discount", "no_witness"):
        return alarm(details) if details["unreachable"] else region_trouble(details)
    if event == "reachable":
        return all_clear(details)
    if event == "outage":
        reason = REASONS.get(details["reason"])
        why = reason.meaning if reason else some([details["reason"]])
        return f"Outage: {subject} has been failing since {_time(details['started_at'])}. {why}".strip()
    if event == "recovery":
        lasted = datetime.fromisoformat(details["ended_at"]) - datetime.fromisoformat(details["started_at"])
        return (
            f"Recovery: {subject} has been back since {_time(details['ended_at'])}, after {lasting(lasted)}."
        )
    if event in ("unmeasured", "measured_again", "slow", "fast_again"):
        return _condition(event, subject, details)
    if event == "certificate_expiring":
        return (
            f"The certificate of {subject} expires on {_time(details['expires_at'])}, unless it is renewed."
        )
    if event == "access_change":
        before, after = (_ACCESS.get(details[side]) or some([details[side]]) for side in ("from", "to"))
        return f"Access to {subject} has changed. It needed {before}, and now needs {after}."
    if event == "login_broken":
        return f"Broken login: {subject}. {login_warning(details['clients'])}"
    if event == "login_mended":
        return f"Mended login: the login of {subject} no longer stops any official client."
    return tool_change_text(subject, details)


def _condition(event: str, subject: str, details: dict[str, Any]) -> str:
    """Say that a server has gone unmeasured or has become slow, or that this has ended."""
    if event == "unmeasured":
        reason = REASONS.get(details["reason"])
        why = reason.meaning if reason else "Its checks are not being made. See `muster status`."
        return f"Not measured: Muster cannot tell whether {subject} works. {why}"
    if event == "measured_again":
        return f"Measured again: Muster can tell again whether {subject} works."
    took = f"The latest took {details['total_ms']:,} ms, and the limit is {details['limit_ms']:,} ms."
    if event == "slow":
        return f"Slow: the last few checks of {subject} all took too long. {took}"
    return f"Fast again: the last few checks of {subject} were quick enough. {took}"


def _time(text: str) -> str:
    return f"{datetime.fromisoformat(text):%Y-%m-%d %H:%M} UTC"
