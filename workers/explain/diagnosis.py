"""Recognises common mistakes in a server's setup from the requests and replies of a check.

A known mistake, such as a proxy that buffers events, gives more exact advice than a general failure code such
as `read_timeout` can.
"""

import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

from muster_core.method.tries import SLEEPING_PLATFORMS, may_be_waking
from muster_core.records.check import FAILING, Check
from muster_core.records.explanation import Diagnosis
from muster_core.records.reasons import FINDINGS, REASONS
from workers.probe import CLIENTS, Step

_SILENCE = ("read_timeout", "no_endpoint_event")


class Symptoms(NamedTuple):
    """Holds the evidence that a diagnosis is made from: the check and its requests."""

    check: Check
    steps: list[Step]
    decisive: Step | None
    sent_secret: bool

    @property
    def url(self) -> SplitResult:
        return urlsplit(self.check.url)

    @property
    def target(self) -> SplitResult:
        """Return the URL that a redirect pointed to, or an empty URL if there is no valid one."""
        try:
            return urlsplit(self.check.redirect_target or "")
        except ValueError:
            return urlsplit("")

    def refused_redirect(self) -> bool:
        """Return whether the check failed at a redirect that it did not follow."""
        followed = self.decisive is not None and self.decisive.succeeded
        return self.check.reason == "redirect" and bool(self.target.hostname) and not followed

    def says(self, pattern: str) -> bool:
        """Return whether the failing step's error or reply matches the regular expression."""
        text = f"{self.check.detail} {self.decisive.text if self.decisive else ''}"
        return bool(re.search(pattern, text, re.IGNORECASE))


class KnownMistake(NamedTuple):
    """Describes one common mistake: how to recognise it, what causes it and how to fix it.

    In `cause` and `fix`, {target} stands for the URL of a redirect, and {guesses} for the paths at which MCP
    servers are usually found. {clients} stands for the clients that cannot log in, and {oauth_fixes} for the
    fixes of the check's warnings about OAuth. Visitors of the site read both texts, so they name no flag or
    setting.
    """

    shown_by: Callable[[Symptoms], Step | bool | None]
    """A function that tests whether a check shows this mistake.

    In place of True it may return the request that shows the mistake. The report then highlights that request
    and gives a curl command to repeat it.
    """
    cause: str
    fix: str
    for_operator: str = ""
    """Further advice for the person who runs Muster. Only the command line shows it."""
    repeatable: bool = True
    """Whether a curl command that repeats the step would help the reader."""


def _silent_stream(seen: Symptoms) -> Step | None:
    """Return the request whose event stream stayed silent, or None if the check had no such request.

    That is either a stream that opened and sent nothing, or a GET that got no reply at all although the
    server refused a POST at once.
    """
    if seen.check.reason not in (*_SILENCE, "wrong_path"):
        return None
    for step in reversed(seen.steps):
        if step.failure and step.failure.reason in _SILENCE and step.failure.detail != "the stream ended":
            opened = step.succeeded and "text/event-stream" in step.media_type and not step.excerpt.strip()
            hung = step.name == "stream" and step.status is None and step.waiting_for == "reply"
            if (opened and (step is seen.decisive or step.name == "stream")) or (
                hung and seen.check.reason == "wrong_path"
            ):
                return step
    return None


def _web_page(seen: Symptoms) -> Step | None:
    """Return the step that was answered with a web page, if the check failed for lack of an MCP endpoint."""
    if seen.check.outcome != "down" or seen.check.reason not in ("not_mcp", "wrong_path", "http_error"):
        return None
    pages = [step for step in seen.steps if step.succeeded and "html" in step.media_type]
    return seen.decisive if seen.decisive in pages else next(iter(pages), None)


def _differs_by_slash(seen: Symptoms) -> bool:
    """Return whether the server works, but only after a redirect that adds or removes a final slash."""
    url, target = seen.url, seen.target
    followed = {"redirected", "redirect_changes_method"} & set(seen.check.findings)
    return (
        bool(followed)
        and seen.check.outcome == "up"
        and url.path != target.path
        and url.path.rstrip("/") == target.path.rstrip("/")
    )


# The order matters: the first mistake that a check shows becomes its diagnosis.
KNOWN_MISTAKES = {
    "redirect_to_http": KnownMistake(
        lambda seen: (
            seen.refused_redirect()
            and (seen.url.scheme, seen.target.scheme, seen.url.hostname)
            == ("https", "http", seen.target.hostname)
        ),
        "The server redirects from https to {target}. It is behind a proxy that handles the encryption, "
        "so it wrongly believes that its own URL starts with http.",
        "Make the server trust the X-Forwarded-Proto header (uvicorn: --forwarded-allow-ips; Express: "
        "trust proxy), or use the redirect's path with https.",
    ),
    "redirect_to_login": KnownMistake(
        lambda seen: "login_by_redirect" in seen.check.findings,
        "The request is redirected to what looks like a login page, {target}. An MCP client cannot use a "
        "login page.",
        "Exempt this path from the browser login, and answer 401 with WWW-Authenticate instead.",
    ),
    "redirect_elsewhere": KnownMistake(
        lambda seen: seen.refused_redirect() and seen.target.hostname != seen.url.hostname,
        "The server redirects to another host, {target}. Clients either stop there or go on without their "
        "credentials.",
        "Check that URL, and use it in place of this one.",
    ),
    "redirect_loop": KnownMistake(
        Symptoms.refused_redirect,
        "The redirects on this host do not come to an end. The last one points to {target}.",
        "Look for two redirect rules that undo each other, such as one that adds a final slash and one "
        "that removes it.",
    ),
    "not_tls": KnownMistake(
        lambda seen: seen.check.reason == "tls_error" and seen.says("wrong version number|record layer fail"),
        "The URL starts with https, but this port does not speak TLS. It probably serves plain http.",
        "Use http:// with this port, or the port of the proxy that holds the certificate.",
    ),
    "needs_tls": KnownMistake(
        lambda seen: (
            seen.check.outcome == "down"
            and seen.url.scheme == "http"
            and seen.says("HTTP request (was sent )?to (an )?HTTPS|speaking plain HTTP")
        ),
        "The URL starts with http, but this port accepts only encrypted connections.",
        "Start the URL with https://.",
    ),
    "self_signed_certificate": KnownMistake(
        lambda seen: seen.check.reason == "certificate_untrusted" and seen.says("self.signed"),
        "The certificate, or the root of its chain, is self-signed, so clients do not trust it.",
        "Get a certificate from a public authority.",
        for_operator="To check a private server, pass its root certificate with --ca-file.",
    ),
    "incomplete_chain": KnownMistake(
        lambda seen: seen.check.reason == "certificate_untrusted" and seen.says("local issuer"),
        "The certificate's issuer is unknown. Usually the server leaves out an intermediate certificate, "
        "which browsers make up for and MCP clients do not.",
        "Serve the full chain (fullchain.pem, not cert.pem).",
        for_operator="If the certificate is from a private authority, pass its root certificate with "
        "--ca-file.",
    ),
    "buffering_proxy": KnownMistake(
        _silent_stream,
        "The check asked for an event stream, and no event came through. Usually a proxy or a compression "
        "layer holds the events back until its buffer is full.",
        "Send X-Accel-Buffering: no (nginx: proxy_buffering off), flush after each event, and do not "
        "compress text/event-stream. If no event comes without the proxy either, the server's handler is "
        "stuck.",
    ),
    "asleep": KnownMistake(
        lambda seen: (
            seen.check.platform in SLEEPING_PLATFORMS
            and may_be_waking(seen.check.reason, seen.check.platform, seen.check.statuses)
        ),
        "The server may be asleep. Its platform can stop an idle server, and takes up to a minute to start "
        "it again.",
        "Check again in a minute, since this request may have woken it. If it then passes, keep an instance "
        "running so that clients need not wait. If it does not, read its log.",
    ),
    "message_url": KnownMistake(
        lambda seen: (
            seen.check.outcome == "down"
            and seen.url.path.rstrip("/").endswith(("/message", "/messages"))
            and seen.says("session")
        ),
        "This looks like the URL that a client of the older HTTP+SSE transport posts its messages to. "
        "Clients have to connect at another URL first.",
        "Use the URL of the event stream, which usually ends in /sse.",
    ),
    "web_page": KnownMistake(
        _web_page,
        "This URL serves a web page, such as the server's documentation or its home page.",
        "Look on that page for the endpoint's own URL. The usual ones are {guesses}.",
    ),
    "no_such_path": KnownMistake(
        lambda seen: seen.check.reason == "wrong_path" and seen.check.outcome == "down",
        "A web server answers on this host, but has no MCP endpoint at this path.",
        "Try {guesses}. Behind a proxy, check whether it strips or adds a prefix.",
    ),
    "lost_session": KnownMistake(
        lambda seen: seen.check.reason == "session_lost",
        "The server issued a session and then did not recognise it, twice in a row. Usually several "
        "instances each keep their own sessions, or a proxy drops the Mcp-Session-Id header.",
        "Run without sessions, share them between instances, or route requests by Mcp-Session-Id. Make "
        "sure that the proxy passes that header on.",
    ),
    "credentials_refused": KnownMistake(
        lambda seen: (
            seen.sent_secret and seen.check.reason in ("login_required", "forbidden", "credentials_refused")
        ),
        "The server refused the request, although it carried credentials.",
        "Check that the credentials have not expired, have the right scope, and start with a scheme such "
        "as Bearer if the server expects one.",
        for_operator="A --header is sent only to the URL's own scheme, host and port. If the server "
        "redirects elsewhere, check the final URL.",
    ),
    "client_certificate": KnownMistake(
        lambda seen: (
            seen.check.outcome == "gated"
            and seen.says(r"(client|ssl) certificate")
            and not seen.says(r"token|api.?key")
            and seen.check.auth_kind != "oauth"
        ),
        "The server accepts only clients that show a TLS certificate (mutual TLS).",
        REASONS["client_certificate_required"].fix,
        for_operator=REASONS["client_certificate_required"].for_operator,
    ),
    "nobody_can_log_in": KnownMistake(
        lambda seen: seen.check.outcome == "gated" and set(seen.check.login_failing_clients) == CLIENTS,
        "Nobody can log in. The server wants an OAuth login, and that login fails in all four official "
        "clients.",
        "{oauth_fixes}",
        repeatable=False,
    ),
    "some_cannot_log_in": KnownMistake(
        lambda seen: seen.check.outcome == "gated" and bool(seen.check.login_failing_clients),
        "The server wants an OAuth login, but users of these official clients cannot log in: {clients}.",
        "{oauth_fixes}",
        repeatable=False,
    ),
    "private_login": KnownMistake(
        lambda seen: "oauth_address_refused" in seen.check.findings,
        "The server wants an OAuth login, but the login's metadata is at a private address, so it was not "
        "read.",
        "If the server is public, publish its OAuth metadata at public URLs.",
        for_operator="If the server is meant to be private, add that address's range to --allow-networks.",
    ),
    "broken_login": KnownMistake(
        lambda seen: seen.check.outcome == "gated" and bool(_oauth_fixes(seen.check)),
        "The server wants an OAuth login, and its metadata has a fault. The official clients are not known "
        "to stop at it, but stricter clients may.",
        "{oauth_fixes}",
    ),
    "unread_login": KnownMistake(
        lambda seen: (
            seen.check.reason == "login_required"
            and seen.check.auth_kind == "oauth"
            and not seen.check.reviewed
        ),
        "The server wants an OAuth login. It is not known whether that login works, because the check could "
        "not read all of its metadata.",
        "Check again later. If a firewall guards the metadata, let programs read it.",
        repeatable=False,
    ),
    "oauth_login": KnownMistake(
        lambda seen: seen.check.reason == "login_required" and seen.check.oauth_pkce is not None,
        "The server wants an OAuth login, and its metadata tells clients how to sign in.",
        "",
        for_operator="To check what is behind the login, sign in with --login, or pass a token with "
        "--header.",
        repeatable=False,
    ),
    "older_transport": KnownMistake(
        lambda seen: seen.check.era == "sse" and seen.check.outcome == "up",
        "At this URL the server speaks only HTTP+SSE, which is an older, deprecated transport. A client "
        "that is set to Streamable HTTP fails at its first request, unless it falls back.",
        "Set the client's transport to sse, and add a Streamable HTTP endpoint such as /mcp.",
    ),
    "final_slash": KnownMistake(
        _differs_by_slash,
        "This URL differs from the endpoint's real URL by a final slash, so every request is redirected. "
        "Some clients do not follow redirects.",
        "Use {target}.",
    ),
}


def diagnose(seen: Symptoms) -> tuple[Diagnosis | None, Step | None]:
    """Return the diagnosis of a check, and the step that shows the problem best.

    Both are None for a server that is up and shows no known mistake.
    """
    check = seen.check
    for code, mistake in KNOWN_MISTAKES.items():
        if shown := mistake.shown_by(seen):
            names = {"target": check.redirect_target, "guesses": _guesses(seen.url)}
            names |= {"clients": ", ".join(check.login_failing_clients), "oauth_fixes": _oauth_fixes(check)}
            diagnosis = Diagnosis(code, mistake.cause.format(**names), mistake.fix.format(**names))
            step = shown if isinstance(shown, Step) else seen.decisive
            return diagnosis, step if mistake.repeatable else None
    if not check.reason:
        return None, None
    reason = REASONS[check.reason]
    step = seen.decisive or (seen.steps[-1] if seen.steps and check.outcome in FAILING else None)
    return Diagnosis(check.reason, reason.meaning, reason.fix), step


def operator_advice(diagnosis: Diagnosis) -> str:
    """Return the advice about flags and settings that goes with a diagnosis, or "" if there is none.

    The advice is looked up here, and is no field of `Diagnosis`, so that it cannot reach the site.
    """
    entry = KNOWN_MISTAKES.get(diagnosis.code) or REASONS.get(diagnosis.code)
    return entry.for_operator if entry else ""


def _oauth_fixes(check: Check) -> str:
    """Return the fixes of the check's warnings about OAuth as one text, which is empty if there are none."""
    findings = (FINDINGS[code] for code in check.findings if code.startswith("oauth_"))
    return " ".join(finding.fix for finding in findings if finding.level == "warning")


def _guesses(url: SplitResult) -> str:
    """Return the usual paths of an MCP endpoint as a phrase, such as "/mcp or /sse".

    The paths are only suggested to the reader. The probe never requests a path that it was not given.
    """
    stem = url.path.rstrip("/")
    base = stem.removesuffix("/mcp").removesuffix("/sse")
    other_slash = [stem if url.path.endswith("/") else f"{stem}/"] if base != stem else []
    paths = dict.fromkeys(["/mcp", "/sse", f"{base}/mcp", *other_slash])
    *first, last = (path for path in paths if path != url.path)
    return f"{', '.join(first)} or {last}" if first else last
