"""Writes the sentence that tells people of an event, and the JSON body that tells a webhook."""

import html
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from analytics.discounts.decisions import region_trouble
from analytics.discounts.unreachable import alarm, all_clear
from analytics.events.due import Event
from analytics.events.tool_details import tool_change_text, tool_details
from analytics.report.wording import lasting
from analytics.site.visit import path_to
from muster_core.catalog.sign_ins import login_command
from muster_core.records.broken_logins import login_warning
from muster_core.records.reasons import REASONS
from muster_core.runtime.settings import Settings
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
_MOST_NAMES = 12

TRIAL = "This is a trial message from Muster. Messages about your servers will arrive here."


def message(store: Store | None, event: Event, site: str = "") -> dict[str, Any]:
    """Return the body that is posted to the webhook for an event. `site` is the status site's address."""
    details = with_tools(store, event) if store else event.details
    # Mattermost and Discord take Slack's webhooks too, and find a mention in any word that starts with @.
    text = re.sub(r"(?<![A-Za-z0-9/])@|@(?=everyone|here)", "\uff20", sentence(event, details))
    return {
        "id": event.id,
        "event": event.event,
        "at": f"{event.at:%Y-%m-%dT%H:%M:%SZ}",
        "url": event.url,
        "listings": event.listings,
        "details": details,
        # Slack reads mentions and links from &, < and >, and formatting from much else unless told not to.
        "text": html.escape(f"{text} {page_of(event, site)}".strip(), quote=False),
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
    }


def with_tools(store: Store, event: Event) -> dict[str, Any]:
    """Return the event's details. For a change of tools, they then include the differences."""
    if event.event != "tool_change":
        return event.details
    return event.details | tool_details(store, event.details["from_hash"], event.details["to_hash"])


def site_address(settings: Settings) -> str:
    """Return the site's public address, or else that of the site in this home, or else an empty text."""
    with suppress(OSError):
        return (settings.site_url or (settings.home / "site.url").read_text()).strip().rstrip("/")
    return ""


def page_of(event: Event, site: str) -> str:
    """Return the address of the page about the event, with no character that a chat could take for markup."""
    if not (site and event.url):
        return site
    return site + path_to("status", event.url).replace("_", "%5F").replace("~", "%7E")


def cause_and_fix(event: Event) -> str:
    """Explain the reason that the event gives, and say what to do about it."""
    code = event.details.get("reason", "")
    if reason := REASONS.get(code):
        return f"{reason.meaning} Fix: {reason.fix}" if reason.fix else reason.meaning
    return (
        "Its checks are not being made. See `muster status`." if event.event == "unmeasured" else some([code])
    )


def sentence(event: Event, details: dict[str, Any]) -> str:
    """Tell people of the event. The result holds others' text, which the caller must escape."""
    names = [name for name in event.listings if name != event.url]
    subject = f"{some(names)} ({some([event.url])})" if names else some([event.url])
    if details.get("unreachable"):
        concerned = f" This concerns {some(names, _MOST_NAMES)}." if names else ""
        return alarm(details) + concerned
    if event.event in ("sign_in_ended", "sign_in_stalled"):
        return _sign_in(event, subject)
    return _sentence(event.event, subject, details, cause_and_fix(event))


def _sentence(event: str, subject: str, details: dict[str, Any], why: str) -> str:
    if event == "test":
        return TRIAL
    if event in ("discount", "no_witness"):
        return region_trouble(details)
    if event == "reachable":
        return all_clear(details)
    if event == "outage":
        return f"Outage: {subject} has been failing since {_time(details['started_at'])}. {why}".strip()
    if event == "recovery":
        lasted = datetime.fromisoformat(details["ended_at"]) - datetime.fromisoformat(details["started_at"])
        return (
            f"Recovery: {subject} has been back since {_time(details['ended_at'])}, after {lasting(lasted)}."
        )
    if event in ("unmeasured", "measured_again", "slow", "fast_again"):
        return _condition(event, subject, details, why)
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


def _condition(event: str, subject: str, details: dict[str, Any], why: str) -> str:
    """Say that a server has gone unmeasured or has become slow, or that this has ended."""
    if event == "unmeasured":
        return f"Not measured: Muster cannot tell whether {subject} works. {why}"
    if event == "measured_again":
        return f"Measured again: {subject} has passed a check."
    took = latest_time(details)
    if event == "slow":
        return f"Slow: the last few checks of {subject} all took too long. {took}"
    return f"Fast again: the last few checks of {subject} were quick enough. {took}"


def latest_time(details: dict[str, Any]) -> str:
    """Compare the time of a server's latest check with the limit in its row."""
    return f"The latest check took {details['total_ms']:,} ms, and the limit is {details['limit_ms']:,} ms."


def _sign_in(event: Event, subject: str) -> str:
    """Say that the operator's sign-in to a server has ended, or has not been refreshed for a long time."""
    why = event.details["problem"]
    if event.event == "sign_in_stalled":
        return (
            f"Sign-in not refreshed: Muster cannot refresh its sign-in to {subject}, because {why}. It keeps "
            "trying, and checks the server without a login once the access token has expired."
        )
    return (
        f"Sign-in ended: Muster's sign-in to {subject} has ended, because {why}. This is no outage, and the "
        f"server is still checked without a login. To sign in again, run: "
        f"{login_command(event.url, event.listings)}"
    )


def _time(text: str) -> str:
    return f"{datetime.fromisoformat(text):%Y-%m-%d %H:%M:%S}".removesuffix(":00") + " UTC"
