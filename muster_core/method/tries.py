"""What a failed check shows, and how many it takes to settle a round."""

from typing import Any

DAY = 86_400
MOST_FAILURES = 3

UNRESOLVED = ("name_not_found", "dns_failure", "resolver_unreachable")
SILENT = (
    *UNRESOLVED,
    *("no_route", "host_unreachable", "connect_timeout", "connection_reset", "read_timeout"),
    *("tls_timeout", "tls_error", "certificate_expired", "certificate_not_yet_valid"),
    *("certificate_wrong_name", "certificate_untrusted"),
)
"""These may be our fault, unless a reply came earlier in the same check."""
REFUSED = "connection_refused"
NO_CONTACT = ("invalid_url", "address_refused", "out_of_resources", "probe_stalled", "probe_error")
"""These show nothing about our path, one way or the other."""


def failures_needed(passed_last_time: Any, failing_for_a_day: Any, all_silent: Any) -> Any:
    """For booleans, or arrays of them."""
    return 2 + (passed_last_time & all_silent) - failing_for_a_day
