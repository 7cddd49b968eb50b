"""Writes the result of a check as Prometheus metrics, under blackbox_exporter's names where it has them.

The text is put together here, because prometheus-client would add up to 7% to the CPU time of a
scrape. That is safe since no label holds a server's own text.
"""

from collections.abc import Iterator

import msgspec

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

_PHASES = ("resolve", "connect", "tls", "processing")
_HEAD = {name: f"# HELP {name} {meaning}\n# TYPE {name} gauge\n" for name, meaning in SERIES.items()}
_OUTCOME = {
    outcome: _HEAD["muster_probe_outcome"]
    + "".join(f'muster_probe_outcome{{outcome="{each}"}} {each == outcome:d}\n' for each in OUTCOMES)
    for outcome in OUTCOMES
}


class Reading(msgspec.Struct, frozen=True, gc=False):
    """Holds the values of one result. One is kept for each target, so it must be small."""

    outcome: Outcome
    reason: str
    seconds: float = 0
    status: int = 0
    phases_ms: tuple[float | None, ...] = ()
    """The time of each of `_PHASES`."""
    ip_version: int | None = None
    tls_version: str | None = None
    expires_at: int | None = None
    tools: int | None = None

    def page(self, age: float = 0) -> str:
        """Return the metrics. What the check did not learn is left out."""
        measured = self._measurements() if self.outcome != "unmeasured" else ()
        verdict = _verdict(self.outcome, self.reason)
        return "".join([*measured, verdict, _gauge("muster_probe_age_seconds", round(age, 3))])

    def _measurements(self) -> Iterator[str]:
        yield _gauge("probe_success", int(self.outcome in PASSING))
        yield _gauge("probe_duration_seconds", round(self.seconds, 6))
        yield _gauge("probe_http_status_code", self.status)
        name = "probe_http_duration_seconds"
        phases = {
            phase: ms / 1000 for phase, ms in zip(_PHASES, self.phases_ms, strict=True) if ms is not None
        }
        if phases:
            yield _HEAD[name]
            yield from (f'{name}{{phase="{phase}"}} {seconds}\n' for phase, seconds in phases.items())
        if "resolve" in phases:
            yield _gauge("probe_dns_lookup_time_seconds", phases["resolve"])
        if self.ip_version:
            yield _gauge("probe_ip_protocol", self.ip_version)
            yield _gauge("probe_http_ssl", int(bool(self.tls_version)))
        if self.expires_at:
            yield _gauge("probe_ssl_earliest_cert_expiry", self.expires_at)
        if self.tls_version:
            yield _gauge("probe_tls_version_info", 1, f'{{version="TLS {self.tls_version[-3:]}"}}')
        if self.tools is not None:
            yield _gauge("muster_probe_tools", self.tools)


def unmeasured(reason: str) -> Reading:
    """Return the result of a scrape that learned nothing about the server. It has no `probe_success`."""
    return Reading("unmeasured", reason)


def reading_of(check: Check, seconds: float, refusal_status: int | None) -> Reading:
    """Return the result of a check that took `seconds`."""
    if check.outcome == "unmeasured":
        return unmeasured(check.reason)
    status = refusal_status
    if check.outcome == "up":
        status = next((each for each in check.statuses if each and 200 <= each < 300), None)
    return Reading(
        check.outcome,
        check.reason,
        seconds,
        status or 0,
        phases_ms=(check.dns_ms, check.connect_ms, check.tls_ms, check.first_byte_ms),
        ip_version=(6 if ":" in check.address else 4) if check.address else None,
        tls_version=check.tls_version,
        expires_at=int(expiry.timestamp()) if (expiry := check.certificate_expires_at) else None,
        tools=check.tool_count,
    )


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
