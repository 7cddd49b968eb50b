"""Writes the JSON body that tells a webhook of an event, and the link to the event's page."""

import html
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from analytics.events.due import Event
from analytics.events.kinds import sentence
from analytics.events.tool_details import tool_details
from analytics.site.visit import path_to
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store


def message(store: Store | None, event: Event, site: str = "") -> dict[str, Any]:
    """Return the body that is posted to the webhook for an event. `site` is the status site's address."""
    event = with_tools(store, event) if store else event
    # Mattermost and Discord take Slack's webhooks too, and find a mention in any word that starts with @.
    text = re.sub(r"(?<![A-Za-z0-9/])@|@(?=everyone|here)", "\uff20", sentence(event))
    return {
        "id": event.id,
        "event": event.event,
        "at": f"{event.at:%Y-%m-%dT%H:%M:%SZ}",
        "url": event.url,
        "listings": event.listings,
        "details": event.details,
        # Slack reads mentions and links from &, < and >, and formatting from much else unless told not to.
        "text": html.escape(f"{text} {page_of(event, site)}".strip(), quote=False),
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
    }


def with_tools(store: Store, event: Event) -> Event:
    """Return the event, with the differences added to its details if it is a change of tools."""
    if event.event != "tool_change":
        return event
    differences = tool_details(store, event.details["from_hash"], event.details["to_hash"])
    return replace(event, details=event.details | differences)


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
