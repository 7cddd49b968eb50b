"""Summarises a check in short plain texts, for both the terminal and the site. The caller escapes them."""

from typing import Any

from muster_core.records.check import Check
from muster_core.records.explanation import Diagnosis, Inventory

ITEM_KEYS = {"tools": "name", "prompts": "name", "resources": "uri"}
CLIENT_WORDS = {True: "connects", False: "fails", None: "unknown"}
LINK_WORDS = {True: "ok", False: "broken", None: "-"}
_ERAS = {
    "modern": "needs no handshake",
    "handshake": "starts with the initialize handshake",
    "sse": "over the older HTTP+SSE transport",
}
_AUTH_KINDS = {
    "none": "open to anyone who has this URL",
    "oauth": "OAuth",
    "token": "a login without OAuth metadata, so each client needs a token by hand",
    "basic": "HTTP Basic authentication",
    "x402": "payment by x402",
    "payment": "payment, without terms",
    "forbidden": "strangers are refused",
}


def cause(check: Check, diagnosis: Diagnosis) -> dict[str, str | None]:
    """Return the labelled lines that say what went wrong and how to fix it."""
    return {
        "Cause" if check.reason else "Note": diagnosis.cause,
        "Detail": check.detail,
        "Reply": check.reply_excerpt,
        "Fix": diagnosis.fix,
    }


def timings(check: Check) -> str:
    times = {
        "DNS": check.dns_ms,
        "connect": check.connect_ms,
        "TLS": check.tls_ms,
        "first byte": check.first_byte_ms,
        "total": check.total_ms,
    }
    phases = (f"{phase} {ms} ms" for phase, ms in times.items() if ms is not None)
    return _listed(check.address and f"at {check.address}", *phases)


def server(check: Check, inventory: Inventory, verbose: bool) -> dict[str, str | None]:
    """Return the labelled lines that describe the server. A fact that is not known has an empty value."""
    expiry = check.certificate_expires_at
    return {
        "Name": " ".join(filter(None, (check.server_name, check.server_version))),
        "Protocol": _listed(
            check.protocol_version,
            _ERAS.get(check.era),
            check.dual_era and "also accepts the older initialize handshake",
            check.session_issued and "uses sessions",
        ),
        "Supports": _listed(*inventory.supported_versions),
        "Capabilities": _listed(*check.capabilities or ()),
        "Extensions": _listed(*check.extensions or ()),
        "Instructions": inventory.instructions if verbose else _start_of(inventory.instructions, 180),
        "SDK": check.sdk if check.sdk != "unknown" else None,
        "Platform": _listed(
            check.platform, check.cdn not in (None, check.platform) and f"behind {check.cdn}"
        ),
        "Redirect": check.redirect_target,
        "Certificate": f"expires {expiry:%Y-%m-%d}" if expiry else None,
    }


def auth(check: Check) -> str:
    """Return the kind of login in words, with the official clients for which it is broken."""
    kind, failing = _AUTH_KINDS.get(check.auth_kind or "", "not learned"), check.login_failing_clients
    return f"{kind}, broken for {_listed(*failing)}" if failing else kind


def about(item: dict[str, Any], key: str, length: int) -> str:
    """Return a one-line description of a tool, a prompt or a resource, of at most `length` characters."""
    return _start_of(
        item.get("description") or item.get("title") or (key == "uri" and item.get("name")), length
    )


def _listed(*parts: str | bool | None) -> str:
    return ", ".join(part for part in parts if part and isinstance(part, str))


def _start_of(text: Any, length: int) -> str:
    line = " ".join(text[: length * 4].split()) if isinstance(text, str) else ""
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"
