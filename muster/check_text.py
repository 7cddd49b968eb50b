"""One check in words, for a terminal."""

import click

from muster_core.check import FAILING, PASSING, Check
from muster_core.codes import FINDINGS, OUTCOMES, REASONS
from muster_core.text import printable


def describe(check: Check) -> str:
    colour = "green" if check.outcome in PASSING else "red" if check.outcome in FAILING else "yellow"
    verdict = check.outcome + (check.reason and f" ({check.reason})")
    lines = [
        f"{printable(check.url)} is {click.style(verdict, fg=colour, bold=True)}",
        REASONS[check.reason].meaning if check.reason else OUTCOMES[check.outcome],
        "",
    ]
    lines += [f"  {name:<13}{printable(value)}" for name, value in _facts(check).items() if value]
    for code in check.findings:
        lines += ["", f"Finding {code}: {FINDINGS[code].meaning}", f"  Fix: {FINDINGS[code].fix}"]
    return "\n".join(lines)


def _facts(check: Check) -> dict[str, str | None]:
    counts = {"tools": check.tool_count, "prompts": check.prompt_count, "resources": check.resource_count}
    times = {
        "DNS": check.dns_ms,
        "connect": check.connect_ms,
        "TLS": check.tls_ms,
        "first byte": check.first_byte_ms,
        "total": check.total_ms,
    }
    oauth = {
        "PKCE": check.oauth_pkce,
        "client ID metadata": check.oauth_client_id_metadata,
        "dynamic registration": check.oauth_registration,
    }
    expiry = check.certificate_expires_at
    return {
        "Detail": check.detail,
        "Fix": REASONS[check.reason].fix if check.reason else None,
        "Redirect": check.redirect_target,
        "Server": " ".join(filter(None, (check.server_name, check.server_version))),
        "Protocol": _listed(
            check.era != "unknown" and f"{check.era} era",
            check.protocol_version,
            check.dual_era and "also the handshake era",
            check.session_issued and "with sessions",
        ),
        "Offers": _listed(*(f"{kind}: {count}" for kind, count in counts.items() if count is not None)),
        "Auth": _listed(check.auth_kind, *(name for name, offered in oauth.items() if offered)),
        "Address": check.address,
        "Certificate": f"expires {expiry:%Y-%m-%d}" if expiry else None,
        "Steps": _steps(check),
        "Time": _listed(*(f"{phase} {ms} ms" for phase, ms in times.items() if ms is not None)),
    }


def _steps(check: Check) -> str:
    steps = [
        f"{name} {status or 'no reply'}" for name, status in zip(check.steps, check.statuses, strict=True)
    ]
    return ", ".join(steps if len(steps) <= 12 else [*steps[:8], f"{len(steps) - 11} more", *steps[-3:]])


def _listed(*parts: str | bool | None) -> str:
    return ", ".join(part for part in parts if part and isinstance(part, str))
