"""Words what a visitor must know to read a result: that it is old, or why a status page says otherwise."""

import math
from datetime import datetime

from analytics.site.cache import EndpointStatus
from muster_core.rechecks.records import Recheck
from muster_core.rechecks.rules import REPEAT_SECONDS
from muster_core.records.reasons import OUTCOME_NAMES


def repeat_notice(recheck: Recheck, now: datetime) -> str:
    """Tell a visitor who was given an earlier check how old it is, and when a new one is possible."""
    wait = math.ceil((recheck.next_check_at - now).total_seconds())
    when = f"in {wait} s, from {recheck.next_check_at:%H:%M:%S} UTC" if wait > 0 else "now"
    return (
        f"No new check was made, because a URL is checked on request only once in {REPEAT_SECONDS} s. This "
        f"is the earlier check from {recheck.asked_at:%H:%M:%S} UTC, so it does not show what has changed "
        f"since. You can check again {when}."
    )


def difference(recheck: Recheck, endpoint: EndpointStatus) -> str:
    """Explain why the endpoint's status page and a finished check disagree, or return "" if they agree."""
    if until := endpoint.maintenance_until:
        return (
            f"The status page shows planned maintenance until {until:%Y-%m-%d %H:%M} UTC, whatever a check "
            "finds in that time."
        )
    login_was_broken = bool(endpoint.login_failing_clients)
    if recheck.outcome == endpoint.state and (
        endpoint.state != "gated" or login_was_broken == recheck.login_is_broken
    ):
        return ""
    if endpoint.state == "unmeasured" or not endpoint.checked_at:
        return "The status page shows only scheduled checks, and none has measured this server lately."
    if recheck.outcome == "unmeasured":
        why = "This check on request could not tell whether the server works, so go by the status page."
    elif recheck.left_out:
        why = (
            f"Scheduled checks use the operator's {' and '.join(recheck.left_out)}, and a visitor's check "
            "does not, so go by the status page."
        )
    elif endpoint.checked_at > recheck.asked_at:
        why = "The check on request is older, so go by the status page."
    else:
        why = "The check on request is newer. The status page changes once scheduled checks find the same."
    login = " and that the login is broken" if login_was_broken else ""
    return (
        f'The status page says "{OUTCOME_NAMES[endpoint.state]}"{login}, from a scheduled check at '
        f"{endpoint.checked_at:%Y-%m-%d %H:%M} UTC. {why}"
    )
