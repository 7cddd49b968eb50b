"""Classifies the reasons for a failed check, and says how many tries must fail before a server is blamed."""

from collections.abc import Iterable
from typing import Any

DAY = 86_400
MOST_FAILURES = 3
WAKING_SECONDS = 75
"""The time that a sleeping server gets to wake. Free hosting takes up to about a minute to start one.

A watched server gets a late try after this time only if its interval is longer.
"""
_LONG_FAILURE_ROUNDS = 4

UNRESOLVED = ("name_not_found", "dns_failure", "resolver_unreachable")
SILENT = (
    *UNRESOLVED,
    *("no_route", "host_unreachable", "connect_timeout", "connection_reset", "read_timeout"),
    *("tls_timeout", "tls_error", "certificate_expired", "certificate_not_yet_valid"),
    *("certificate_wrong_name", "certificate_untrusted"),
)
"""The failures that our own network could have caused, unless the server replied earlier in the same check.
"""
REFUSED = "connection_refused"
NO_CONTACT = ("invalid_url", "address_refused", "out_of_resources", "probe_stalled", "probe_error")
"""The reasons for which no contact was attempted or completed, so they say nothing about our network."""
UNCONNECTED = ("connect_timeout", "tls_timeout")
"""The timeouts that happen before a request is sent, which a firewall or a bad route can cause too."""
SLEEPING_PLATFORMS = (
    *("render", "railway", "fly", "heroku", "koyeb", "hugging-face", "replit", "modal", "cloud-run"),
    *("azure-app-service", "azure-container-apps"),
)
"""The hosting platforms that can stop an idle server, and start it again when a request comes."""


def may_be_waking(reason: str, platform: str | None, statuses: Iterable[int | None]) -> bool:
    """Whether a check failed as it would while a sleeping server starts."""
    if reason == "server_error":
        return platform in SLEEPING_PLATFORMS and not {502, 503, 504}.isdisjoint(statuses)
    return reason in (*UNCONNECTED, "read_timeout", "waking_up")


def long_failure_seconds(every: int) -> int:
    """Return how long an endpoint must have been failing before a single failed try settles a round.

    `every` is the interval of a watched server, or 0 in an ordinary round. A watched server reaches that
    point sooner, because confirming each of its frequent failures would double the load on it.
    """
    return min(DAY, _LONG_FAILURE_ROUNDS * every) if every else DAY


def failures_needed(passed_last_time: Any, failing_for_long: Any, all_silent: Any) -> Any:
    """Return how many tries must fail in one round of checks before the endpoint counts as failing.

    Two are needed normally, three if the endpoint passed last time and no try got an answer, and one if it
    has failed for `long_failure_seconds`. The arguments may be booleans or NumPy arrays of booleans.
    """
    return 2 + (passed_last_time & all_silent) - failing_for_long
