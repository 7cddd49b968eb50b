"""Says which watched servers will not be checked as their list asks, and why."""

import ipaddress
from datetime import datetime
from typing import Any

from muster_core.durations import in_words
from muster_core.records.plan import SLOW_TIER_ROUNDS
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql
from muster_core.text import some

Row = dict[str, Any]

ALLOW_NETWORKS = (
    "To check your own network, name its ranges, such as MUSTER_ALLOW_NETWORKS=127.0.0.0/8,10.0.0.0/8"
)


def is_refused_address(host: str, settings: Settings) -> bool:
    """Return whether the host is a private address that Muster is not allowed to check.

    A host name other than localhost passes, because its address is not known until the check looks it up.
    """
    # Imported here, since most uses of `muster targets` should not wait for the probe to load.
    from workers.probe import is_allowed

    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        return False
    return not is_allowed(address, settings.allowed_networks)


def watched_servers(store: Store, since: datetime) -> list[Row]:
    """Return a row for each watched server. An address that was refused before `since` is forgotten."""
    return store.rows(sql(__package__, "watched_servers"), since=since)


def name_of(server: Row) -> str:
    """Return a server's names for a sentence, or its URL if it has none."""
    return some([name for name in server["names"] if name != server["url"]] or [server["url"]])


def hindrance(server: Row, settings: Settings) -> str:
    """Return a sentence that says why a watched server is not checked as asked, or "" if it is."""
    name = name_of(server)
    if server["by_operator"]:
        return f"{name} is not checked, because you opted it out. `muster targets opt-out --list` shows how."
    if server["by_robots"]:
        return (
            f"{name} is not checked, because its robots.txt forbids MusterProbe. "
            "Ask its owner to allow that user agent. Muster reads the file again once a day."
        )
    if server["refused"] or is_refused_address(server["host"], settings):
        return f"{name} is not checked while its private address is not allowed. {ALLOW_NETWORKS}"
    if server["leaves_session"]:
        return (
            f"{name} is checked only every {in_words(SLOW_TIER_ROUNDS * server['every'])}, because it keeps "
            "the session of each check open. It must let a client end a session with DELETE."
        )
    return ""
