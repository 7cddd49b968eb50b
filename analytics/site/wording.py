"""Turns figures and codes into the words on a page. Templates use the functions in `FILTERS` as filters."""

from datetime import UTC, datetime

from analytics.report.wording import (
    ERAS_EXPLAINED,
    PROVISIONAL_EXPLAINED,
    TOKEN_RANGES,
    broken_logins_note,
    lasting,
    number,
    percent,
    span,
    uptime,
)
from analytics.site.cache import EndpointStatus
from muster_core.records.broken_logins import locks_everyone_out, login_warning
from muster_core.records.findings.injection import SIGNS
from muster_core.records.reasons import FINDINGS, OUTCOME_NAMES, OUTCOMES, REASONS
from muster_core.text import counted

BANDS = {"99.9+": "99.9% or more", "95-99.9": "95% to 99.9%", "under-95": "Under 95%"}
ERAS = {"modern": "Modern", "handshake": "Handshake", "sse": "HTTP+SSE", "unknown": "Unknown"}
VERDICTS = {"pass": "Passed", "fail": "Failed", "unmeasured": "Not measured"}
AUTH_KINDS = {
    "none": "Not needed",
    "oauth": "Needed, with OAuth",
    "token": "Needed, but the server publishes no OAuth metadata",
    "basic": "Needed, with a user name and password",
    "x402": "A payment is needed, on x402 terms",
    "payment": "A payment is needed, but no terms are given",
    "forbidden": "The server refuses clients that it does not know",
    "unknown": "Not known",
}
MEANINGS = {code: each.meaning for codes in (FINDINGS, REASONS) for code, each in codes.items()}
INJECTION_SIGNS = SIGNS.keys()
TERMS = {
    "Endpoint": "An endpoint is one URL of an MCP server. It is what Muster checks.",
    "Listing": "A listing is a named entry in a registry or a list. It can have several endpoints.",
    "Provider": "A provider runs a group of endpoints. It is usually a domain, such as example.com.",
    "Region": "A region is one of the places from which Muster checks.",
    "Round": "A round is one pass of checks over the endpoints. In each round, an endpoint passes, fails or "
    "is not measured. An endpoint that asks for a login passes.",
    "Uptime": "Uptime is the share of measured rounds that an endpoint passed in the last 30 days.",
    "Provisional": PROVISIONAL_EXPLAINED,
    "Era": ERAS_EXPLAINED,
}

_STATE_NAMES = {str(outcome): name for outcome, name in OUTCOME_NAMES.items()}
_VALUE_NAMES = {"outcome": _STATE_NAMES, "era": ERAS, "auth_kind": AUTH_KINDS, "token_range": TOKEN_RANGES}


def state_name(state: str) -> str:
    """Return the name that a page shows for an endpoint's state, such as "Needs a login" for `gated`."""
    return _STATE_NAMES.get(state, state.capitalize())


def value_name(dimension: str, value: str) -> str:
    """Return the name that a page shows for a property's value, such as "HTTP+SSE" for `sse`.

    A value that has no such name is returned as it is.
    """
    return _VALUE_NAMES.get(dimension, {}).get(value, value)


def rfc3339(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def listed(names: list[str]) -> str:
    """Join names as a sentence does, as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def meaning(reason: str) -> str:
    """Return the sentence that explains a reason's code.

    An unknown code, as from an import, is returned as is.
    """
    return REASONS[reason].meaning if reason in REASONS else reason


def standing(endpoint: EndpointStatus) -> str:
    """Return "retired" or "not yet checked" for an endpoint that is not being checked, and else its state."""
    return "retired" if endpoint.retired_at else "not yet checked" if endpoint.is_new else endpoint.state


def shown_state(endpoint: EndpointStatus) -> str:
    """Return the state that a page or a badge shows, which is "maintenance" during a window."""
    return "maintenance" if endpoint.maintenance_until else standing(endpoint)


def obstacle(endpoint: EndpointStatus) -> str:
    """Explain why the endpoint neither passed nor failed its latest round."""
    if endpoint.unmeasured_reason == "not_counted":
        return "Its latest checks did not count, since the fault may have been ours."
    return meaning(endpoint.unmeasured_reason)


def explanation(endpoint: EndpointStatus) -> str:
    """Explain the endpoint's current state in a sentence or two."""
    if until := endpoint.maintenance_until:
        seen = f' Its last result was "{state_name(endpoint.state)}".' if endpoint.checked_at else ""
        return f"It is in planned maintenance until {until:%Y-%m-%d %H:%M} UTC.{seen}"
    if endpoint.retired_at:
        return f"It was taken off the list on {endpoint.retired_at:%Y-%m-%d}, and is no longer checked."
    if endpoint.is_new:
        return (
            "It has not been checked in the last 30 days. A new endpoint gets a state after its first round."
        )
    if endpoint.state == "unmeasured":
        why = obstacle(endpoint) or "No result came back from its latest rounds of checks."
        return f"{why} Nothing was learned in the last 7 days, which does not mean that it is down."
    why = meaning(endpoint.reason) or OUTCOMES[endpoint.state]
    if endpoint.state == "up" and endpoint.sessions_not_shared:
        why = FINDINGS["sessions_not_shared"].meaning
    warning = login_warning(endpoint.login_failing_clients)
    # The usual words for a server that needs a login would reassure.
    return warning if warning and endpoint.state == "gated" else f"{why} {warning or ''}".strip()


FILTERS = (
    number,
    counted,
    span,
    percent,
    uptime,
    lasting,
    rfc3339,
    listed,
    meaning,
    shown_state,
    state_name,
    obstacle,
    explanation,
    locks_everyone_out,
    broken_logins_note,
)
