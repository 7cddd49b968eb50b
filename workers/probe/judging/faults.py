"""Answers questions about one request and its reply (a `Step`), such as why the request failed.

Nothing here does any I/O.
"""

import re
from datetime import UTC
from email.utils import parsedate_to_datetime

from muster_core.records.reasons import REASONS
from workers.probe.clients.versions import REVISION, pick_modern
from workers.probe.judging.spilled_secrets import without_credentials
from workers.probe.reading.messages import METHOD_NOT_FOUND, MODERN_ERRORS, UNSUPPORTED_VERSION
from workers.probe.responders.refusals import asks_for_login, vendor_of, who_refused
from workers.probe.responders.vendors import VENDORS
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step

_ALREADY_INITIALIZED = re.compile(
    r"already (?:been )?(?:initiali[sz]ed|connected to a transport)", re.IGNORECASE
)
_NO_SESSION = re.compile("session|not initiali", re.IGNORECASE)
_CHANGING = re.compile(r"(?=[a-fA-F-]{0,36}[0-9])[0-9a-fA-F-]{16,}|[0-9-]{10}T[0-9:.]+Z?|[0-9]{7,}")
_FINAL = ("host_rejected", "deployment_gone")
_LONGEST_RETRY_AFTER = 86_400


def fault(step: Step) -> Failure:
    """Return why a request did not get what it asked for, as a code such as `wrong_path` and a detail."""
    reason, detail = _fault(step)
    return Failure(reason, f"{step.name}: {detail}" if detail and step.waiting_for == "reply" else detail)


def _fault(step: Step) -> tuple[str, str]:
    said = ""
    if step.error:
        said = f"error {step.error.code}: " * (step.error.code is not None) + _CHANGING.sub(
            "…", without_credentials(step.error.message)
        )
    reason = step.status and who_refused(step, step.status)
    if step.status and (reason or not step.succeeded):
        sender = f" from {vendor}" if (vendor := vendor_of(step)) else ""
        return reason or _by_status(step, step.status), f"HTTP {step.status}{sender}" + (said and f", {said}")
    if step.error:
        return "rpc_error", said
    if step.failure:
        return step.failure.reason, step.failure.detail or step.failure.reason.replace("_", " ")
    if step.name == "initialize":
        return "not_mcp", "the result is not that of an MCP server"
    return "invalid_result", "the result lacks what was asked for"


def _by_status(step: Step, status: int) -> str:
    if status >= 500:
        return "server_error"
    if status < 400:
        return "redirect"
    if step.error:
        return "rpc_error"
    return "wrong_path" if status in (404, 405, 410) else "http_error"


def is_challenge(step: Step) -> bool:
    """Return whether a bot wall or firewall answered in place of the server. Some do so with a 2xx status."""
    return not step.result and step.status is not None and who_refused(step, step.status) == "edge_blocked"


def may_concern_only_this_request(step: Step) -> bool:
    """Return whether a refusal might apply only to this kind of request, so that `initialize` is worth a try.

    A server or its firewall may meet an unexpected request with a vague 403, and yet accept the handshake.
    """
    reason = fault(step).reason
    if vendor := vendor_of(step):
        return VENDORS[vendor].role == "firewall"
    if reason in ("login_required", "forbidden"):
        return step.status != 401 and not (
            300 <= (step.status or 0) < 400 or "www-authenticate" in step.headers
        )
    return reason == "unexplained_refusal"


def login_finding(step: Step) -> str | None:
    """Return a warning code if the server asks for a login in a way that clients miss, or else None.

    Clients expect a 401. A redirect to a sign-in page gives `login_by_redirect`, and a message under another
    status gives `login_without_401`.
    """
    if 300 <= (step.status or 0) < 400:
        return "login_by_redirect"
    worded = step.status != 403 or "www-authenticate" not in step.headers
    asks = fault(step).reason == "login_required" or vendor_of(step) or asks_for_login(step)
    return "login_without_401" if asks and worded and step.status not in (401, 402) else None


def ends_check(step: Step) -> bool:
    """Return whether, after this request, trying another version of MCP would be pointless or impolite.

    Examples are a failure to connect, a demand for a login and a 429.
    """
    if step.status is None and step.waiting_for != "reply":
        return True
    if answered(step):
        return False
    reason = fault(step).reason
    return reason in _FINAL or REASONS[reason].outcome in ("gated", "unmeasured")


def answered(step: Step) -> bool:
    """Return whether the step got a JSON-RPC result with a 2xx status."""
    return step.succeeded and step.result is not None


def refused(step: Step) -> bool:
    """Return whether the server rejected this particular request, with a JSON-RPC error or a 4xx.

    A refusal of us as a client, such as a 401 or a 429, does not count.
    """
    return not ends_check(step) and (step.error is not None or 400 <= (step.status or 0) < 500)


def suggests_modern(step: Step) -> bool:
    """Return whether the reply suggests a server of MCP 2026-07-28 or later, which needs no handshake.

    Over HTTP, `server/discover` is sent only after such a sign, because it crashes some old servers.
    """
    if step.result:
        return step.result.typed
    if step.error is None:
        return False
    if step.error.code == UNSUPPORTED_VERSION and step.error.versions:
        return pick_modern(step.error.versions) is not None
    return step.error.code in MODERN_ERRORS or (step.status == 404 and step.error.code == METHOD_NOT_FOUND)


def modern_version_named(step: Step) -> str | None:
    """Return the MCP version, 2026-07-28 or later, that an "unsupported version" error offers, or None."""
    if step.error and step.error.code == UNSUPPORTED_VERSION:
        return pick_modern(step.error.versions)
    return None


def versions_named(step: Step) -> list[str]:
    """Return the protocol versions that the server named anywhere in its refusal of our version."""
    if step.error and step.error.versions:
        return step.error.versions
    if not (step.error or step.status == 400):
        return []
    text = step.excerpt.decode(errors="replace")
    return REVISION.findall(text) if re.search("version|support", text, re.IGNORECASE) else []


def initialized(step: Step) -> bool:
    """Return whether the step holds an MCP server's answer to `initialize`, however incomplete."""
    result = step.result
    return (
        answered(step)
        and result is not None
        and (result.version is not None or result.identified or result.capabilities is not None)
    )


def serves_one_session(step: Step) -> bool:
    """Return whether the server says that it is already initialized, and so serves only its first client."""
    return not answered(step) and bool(_ALREADY_INITIALIZED.search(step.text))


def may_have_lost_session(step: Step) -> bool:
    """Return whether the reply is a 400 or 404 that could mean that the server has forgotten our session."""
    return step.status in (400, 404) and not (step.error and step.error.code in (METHOD_NOT_FOUND, -32602))


def lost_session(step: Step) -> bool:
    """Return whether the reply clearly means that the server has forgotten our session."""
    return may_have_lost_session(step) and (step.status == 404 or names_session(step))


def names_session(step: Step) -> bool:
    """Return whether the reply is a refusal whose words are about the session."""
    failed = step.error is not None or (step.status or 0) >= 400
    return failed and step.status != 429 and bool(_NO_SESSION.search(step.text))


def disowns_session(step: Step) -> bool:
    """Return whether the reply may come from a server that does not know our session, whatever its status.

    This is a wider test than `lost_session`, so the same request must be seen to succeed elsewhere.
    """
    return may_have_lost_session(step) or step.status == 410 or names_session(step)


def may_be_sse(initialize: Step) -> bool:
    """Return whether the reply to `initialize` makes it worth trying the older HTTP+SSE transport.

    That is the case when the POST seems to have met something other than a Streamable HTTP server.
    """
    if initialize.succeeded:
        return not (initialize.result or initialize.error)
    return 400 <= (initialize.status or 0) < 500 or initialize.status == 501


def most_telling(steps: list[Step]) -> Step:
    """Return the step that best explains a failed check.

    A JSON-RPC error tells more than a bare HTTP status, and a status tells more than silence. Among equally
    telling steps, `initialize` is preferred.
    """
    if any(step.name == "initialize" and _came_unreadable(step) for step in steps):
        # Healthy handshake servers refuse the opening request too, so that refusal explains nothing.
        steps = [step for step in steps if step.name != "tools/list"]
    if any(step.name == "initialize" and step.status for step in steps):
        # The POST got through, so this is a web server that will not list a folder.
        steps = [
            step for step in steps if (step.name, fault(step).reason) != ("stream", "unexplained_refusal")
        ]

    def weight(step: Step) -> tuple[int, bool]:
        main = step.name == "initialize"
        if REASONS[fault(step).reason].outcome == "unmeasured":
            # If one era could not be tried, the server may work in that one, so it is not called down.
            return 8, main
        if step.status is None:
            return 0, main
        if ends_check(step):
            return (5 if step.name == "stream" else 7), main
        if step.name == "stream":
            return (-1 if step.status == 405 else 2), main
        if step.error or (main and step.status >= 500 and step.status != 501):
            return (4 if step.status in (404, 405) else 6), main
        return (1 if step.status in (405, 501) else 3), main

    return max(steps, key=weight)


def _came_unreadable(step: Step) -> bool:
    """Return whether the server sent a reply that could not be read, as opposed to a refusal or silence."""
    return step.failure is not None and (
        step.succeeded or (step.status is None and step.failure.reason in ("invalid_http", "too_large"))
    )


def retry_after(step: Step, now: float) -> float:
    """Return the seconds that the Retry-After header asks us to wait (a day at most), or 0 if none."""
    value = step.headers.get("retry-after", "")
    try:
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
            seconds = float(value)
        else:
            moment = parsedate_to_datetime(value)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER)
