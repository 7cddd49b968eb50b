"""Writes the result of a check as Prometheus metrics, under blackbox_exporter's names where it has them.

The text is put together here, because prometheus-client would add a good part of a check's cost to each
scrape. That is safe since no label holds a server's own text.
"""

from typing import NamedTuple

from muster_core.records.check import PASSING, Check, Outcome
from muster_core.records.reasons import OUTCOMES, REASONS

SERIES = {
    "probe_success": "1 if the server is up or needs a login, and 0 if it fails. Absent if not measured.",
    "probe_duration_seconds": "How long the check took, without any wait for the rate limit.",
    "probe_dns_lookup_time_seconds": "How long it took to resolve the host name.",
    "probe_ip_protocol": "4 or 6, for the IP version of the connection.",
    "probe_http_status_code": "The status of the reply that decided the outcome, or 0 if no reply did.",
    "probe_http_duration_seconds": "How long each phase of the check's first request took.",
    "probe_http_ssl": "1 if the connection used TLS.",
    "probe_ssl_earliest_cert_expiry": "When the first certificate of the chain expires, in Unix time.",
    "probe_tls_version_info": "1 for the TLS version of the connection.",
    "muster_probe_outcome": "1 for the outcome of the check, and 0 for the other outcomes.",
    "muster_probe_reason": "1 for the reason why the server was not found up.",
    "muster_probe_tools": "How many tools the server lists.",
    "muster_probe_age_seconds": "0 for a new result, or else the age of the result that is repeated.",
}
OWN_REASONS = {
    "held_back": "No check of the server ended in time for this scrape, usually because of the host's rate.",
    "control_unreached": "Neither the server nor the control URL answered, so our network may be down.",
}
"""The reasons for `unmeasured` that only the exporter gives."""

_HEAD = {name: f"# HELP {name} {meaning}\n# TYPE {name} gauge\n" for name, meaning in SERIES.items()}
_OUTCOME = {
    outcome: _HEAD["muster_probe_outcome"]
    + "".join(f'muster_probe_outcome{{outcome="{each}"}} {each == outcome:d}\n' for each in OUTCOMES)
    for outcome in OUTCOMES
}


class Reading(NamedTuple):
    """Holds a result as the text of its metrics, without the result's age."""

    outcome: Outcome
    reason: str
    text: str

    def page(self, age: float = 0) -> str:
        return self.text + _gauge("muster_probe_age_seconds", round(age, 3))


def unmeasured(reason: str) -> Reading:
    """Return the result of a scrape that learned nothing about the server. It has no `probe_success`."""
    return Reading("unmeasured", reason, _verdict("unmeasured", reason))


def reading_of(check: Check, seconds: float, refusal_status: int | None) -> Reading:
    """Return the metrics of a check that took `seconds`. What the check did not learn is left out."""
    if check.outcome == "unmeasured":
        return unmeasured(check.reason)
    status = refusal_status
    if check.outcome == "up":
        status = next((each for each in check.statuses if each and 200 <= each < 300), None)
    parts = [
        _gauge("probe_success", int(check.outcome in PASSING)),
        _gauge("probe_duration_seconds", round(seconds, 6)),
        _gauge("probe_http_status_code", status or 0),
        _verdict(check.outcome, check.reason),
        _phases(check),
    ]
    if check.dns_ms is not None:
        parts.append(_gauge("probe_dns_lookup_time_seconds", check.dns_ms / 1000))
    if check.address:
        parts.append(_gauge("probe_ip_protocol", 6 if ":" in check.address else 4))
        parts.append(_gauge("probe_http_ssl", int(bool(check.tls_version))))
    if check.certificate_expires_at:
        parts.append(_gauge("probe_ssl_earliest_cert_expiry", int(check.certificate_expires_at.timestamp())))
    if check.tls_version:
        parts.append(_gauge("probe_tls_version_info", 1, f'{{version="TLS {check.tls_version[-3:]}"}}'))
    if check.tool_count is not None:
        parts.append(_gauge("muster_probe_tools", check.tool_count))
    return Reading(check.outcome, check.reason, "".join(parts))


def advice_for(reason: str) -> str:
    """Return what a reason means, and what the person who runs Muster can do about it."""
    return OWN_REASONS.get(reason) or f"{REASONS[reason].meaning} {REASONS[reason].for_operator}".strip()


def _gauge(name: str, value: float, labels: str = "") -> str:
    return f"{_HEAD[name]}{name}{labels} {value}\n"


def _verdict(outcome: Outcome, reason: str) -> str:
    if not reason:
        return _OUTCOME[outcome]
    labels = f'{{reason="{reason}"}}'
    return f"{_OUTCOME[outcome]}# {advice_for(reason)}\n{_gauge('muster_probe_reason', 1, labels)}"


def _phases(check: Check) -> str:
    name = "probe_http_duration_seconds"
    phases = {
        "resolve": check.dns_ms,
        "connect": check.connect_ms,
        "tls": check.tls_ms,
        "processing": check.first_byte_ms,
    }
    lines = [f'{name}{{phase="{phase}"}} {ms / 1000}\n' for phase, ms in phases.items() if ms is not None]
    return _HEAD[name] + "".join(lines) if lines else ""
