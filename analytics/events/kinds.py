"""Declares how each kind of event is worded. The messages and the terminal take their words from here."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from analytics.discounts.decisions import region_trouble
from analytics.discounts.unreachable import alarm, all_clear
from analytics.events.due import Event
from analytics.events.tool_details import tool_change_text
from analytics.report.wording import lasting
from muster_core.catalog.sign_ins import login_command
from muster_core.records.broken_logins import login_warning
from muster_core.records.reasons import REASONS
from muster_core.text import some

_MOST_NAMES = 12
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


class Kind(NamedTuple):
    heading: str
    tone: str
    """One of Apprise's types of message, which decides its colour or its urgency."""
    sentence: str
    """Tells people of the event. Each name in braces is a key of `_BLANKS`."""


KINDS = {
    "outage": Kind("Outage", "failure", "{heading}: {server} has been failing since {started}. {why}"),
    "recovery": Kind(
        "Recovery", "success", "{heading}: {server} has been back since {ended}, after {lasted}."
    ),
    # A service that can close an incident does so only for a message of the type "success".
    "unwatched": Kind(
        "No longer watched",
        "success",
        "{heading}: {subject}. This closes the outage that began at {started}, and does not mean that the "
        "fault is mended.",
    ),
    "unmeasured": Kind(
        "Not measured", "warning", "{heading}: Muster cannot tell whether {server} works. {why}"
    ),
    "measured_again": Kind("Measured again", "success", "{heading}: {server} has passed a check."),
    "slow": Kind("Slow", "warning", "{heading}: the last few checks of {server} all took too long. {took}"),
    "fast_again": Kind(
        "Fast again", "success", "{heading}: the last few checks of {server} were quick enough. {took}"
    ),
    "certificate_expiring": Kind(
        "Certificate expires soon",
        "warning",
        "The certificate of {server} expires on {expires}, unless it is renewed.",
    ),
    "tool_change": Kind("Tools changed", "info", "{tool_changes}"),
    "access_change": Kind(
        "Access changed", "info", "Access to {server} has changed. It needed {needed}, and now needs {needs}."
    ),
    "login_broken": Kind("Broken login", "failure", "{heading}: {server}. {login_warning}"),
    "login_mended": Kind(
        "Mended login", "success", "{heading}: the login of {server} no longer stops any official client."
    ),
    "sign_in_ended": Kind(
        "Sign-in ended",
        "warning",
        "{heading}: Muster's sign-in to {server} has ended, because {problem}. This is no outage, and the "
        "server is still checked without a login. To sign in again, run: {login_command}",
    ),
    "sign_in_stalled": Kind(
        "Sign-in not refreshed",
        "warning",
        "{heading}: Muster cannot refresh its sign-in to {server}, because {problem}. It keeps trying, and "
        "checks the server without a login once the access token has expired.",
    ),
    "discount": Kind("Checks left out", "warning", "{region_trouble}"),
    "no_witness": Kind("Checks left out", "warning", "{region_trouble}"),
    "reachable": Kind("Servers are measured again", "success", "{all_clear}"),
    "test": Kind(
        "Test", "info", "This is a trial message from Muster. Messages about your servers will arrive here."
    ),
}
_ALARM = Kind("Servers cannot be measured", "failure", "{alarm}{concerned}")


def kind_of(event: Event) -> Kind:
    return _ALARM if event.details.get("unreachable") else KINDS[event.event]


def sentence(event: Event) -> str:
    """Tell people of the event. The result holds others' text, which the caller must escape."""
    return re.sub(r"{(\w+)}", lambda blank: _BLANKS[blank[1]](event), kind_of(event).sentence).strip()


def names_of(event: Event) -> list[str]:
    return [name for name in event.listings if name != event.url]


def without_name(event: Event) -> str:
    """Say what an `unwatched` event is about, if it has no URL."""
    return (
        "a server whose name is withheld"
        if event.topic == "outage"
        else "the servers that could not be measured"
    )


def cause_and_fix(event: Event) -> str:
    """Explain the reason that the event gives, and say what to do about it."""
    code = event.details.get("reason", "")
    if reason := REASONS.get(code):
        return f"{reason.meaning} Fix: {reason.fix}" if reason.fix else reason.meaning
    return (
        "Its checks are not being made. See `muster status`." if event.event == "unmeasured" else some([code])
    )


def latest_time(details: dict[str, Any]) -> str:
    """Compare the time of a server's latest check with the limit in its row."""
    return f"The latest check took {details['total_ms']:,} ms, and the limit is {details['limit_ms']:,} ms."


def _moment(event: Event, name: str) -> datetime:
    return datetime.fromisoformat(event.details[name])


def _time(event: Event, name: str) -> str:
    return f"{_moment(event, name):%Y-%m-%d %H:%M:%S}".removesuffix(":00") + " UTC"


_BLANKS: dict[str, Callable[[Event], str]] = {
    "heading": lambda e: kind_of(e).heading,
    "server": lambda e: f"{some(names_of(e))} ({some([e.url])})" if names_of(e) else some([e.url]),
    "subject": lambda e: _BLANKS["server"](e) if e.url else without_name(e),
    "concerned": lambda e: f" This concerns {some(names_of(e), _MOST_NAMES)}." if names_of(e) else "",
    "why": cause_and_fix,
    "started": lambda e: _time(e, "started_at"),
    "ended": lambda e: _time(e, "ended_at"),
    "expires": lambda e: _time(e, "expires_at"),
    "lasted": lambda e: lasting(_moment(e, "ended_at") - _moment(e, "started_at")),
    "took": lambda e: latest_time(e.details),
    "tool_changes": lambda e: tool_change_text(_BLANKS["server"](e), e.details),
    "needed": lambda e: _ACCESS.get(e.details["from"]) or some([e.details["from"]]),
    "needs": lambda e: _ACCESS.get(e.details["to"]) or some([e.details["to"]]),
    "login_warning": lambda e: login_warning(e.details["clients"]) or "",
    "problem": lambda e: e.details["problem"],
    "login_command": lambda e: login_command(e.url, e.listings),
    "region_trouble": lambda e: region_trouble(e.details),
    "all_clear": lambda e: all_clear(e.details),
    "alarm": lambda e: alarm(e.details),
}
