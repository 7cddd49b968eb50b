"""Works out who sent a reply that is not an MCP answer, and gives it a failure code.

For example, a CDN's bot challenge gives `edge_blocked`. The known pages of platforms and firewalls are tried
first. After them come the status and the reply's own words.
"""

import html
import re
from functools import lru_cache
from urllib.parse import urlsplit

from workers.probe.responders import phrases
from workers.probe.responders.markup import without_markup
from workers.probe.responders.vendors import JSON, MARKED, VENDORS, Sign, Vendor
from workers.probe.steps.step import Step

_LONGEST_REFUSAL = 1500
_LONGEST_PAGE = 500
_SEARCHED_FOR_PHRASES = 4096
_ERROR_DATA = re.compile(rb'"data": ?(?:\{\s*"(?:message|reason|details?|error|hint)": ?)?"([^"]{0,300})')
_BY_STATUS = {401: "login_required", 407: "intercepted", 421: "host_rejected", 429: "throttled"}
_BY_STATUS |= {451: "unexplained_refusal", 511: "intercepted"}
_JSON_BODY = re.compile(JSON)


def _compile(vendor: Vendor, sign: Sign) -> list[re.Pattern[str]]:
    headers = [rf"\n{name}: [^\n]*{re.escape(text)}" for name, text in vendor.marked_headers()]
    domains = [rf"\nhost: [^\n]*\.{re.escape(domain)}\n" for domain in vendor.domains.split()]
    parts = [sign] if isinstance(sign, str) else sign
    return [re.compile("|".join(headers + domains) if part == MARKED else part) for part in parts]


# A vendor's page for a blocked client can be much like its page for a stopped deployment, so it comes first.
_PAGES = [
    (name, "intercepted" if vendor.role == "filter" else reason, _compile(vendor, sign))
    for name, vendor in VENDORS.items()
    for reason, signs in [
        ("edge_blocked", vendor.blocked),
        ("deployment_gone", vendor.gone),
        ("waking_up", vendor.waking),
        ("", vendor.sign_in),
    ]
    for sign in signs
]


def as_text(step: Step) -> str:
    """Return the reply's status, host, headers and body as one lower-case text.

    The patterns that recognise the pages of platforms and firewalls are searched in this text. The body is
    left out if it is a JSON-RPC message, which is the server's own and may quote anything.
    """
    body = b"" if step.result or step.error else step.excerpt
    host = step.request.url.host if step.request else ""
    headers = "".join(f"{name}: {value[:500]}\n" for name, value in step.headers.items())
    return f"http {step.status}\nhost: {host}\n{headers}\n{body.decode(errors='replace')}".lower()


@lru_cache(maxsize=64)  # a step is judged several times
def _page(text: str) -> tuple[str, str] | None:
    """Recognise a reply as the standard page of a hosting platform, CDN, firewall or sign-in service.

    Return the vendor's name and the page's failure code, such as `deployment_gone`, or None if no page fits.
    The code is empty for a sign-in page. A 401 matches no vendor, because it always asks for a login.
    """
    if text.startswith("http 401"):
        return None
    body_at = text.index("\n\n")
    without_json = text[: body_at + 2] if _JSON_BODY.match(text, body_at) else text
    for name, reason, parts in _PAGES:
        searched = text if parts[-1].pattern == JSON else without_json
        if all(part.search(searched) for part in parts):
            return name, reason
    return None


def vendor_of(step: Step) -> str | None:
    """Return the name of the platform, CDN or firewall whose own page this reply is, or None."""
    return page[0] if (page := _page(as_text(step))) else None


def who_refused(step: Step, status: int) -> str | None:
    """Return the reason code that tells who refused the request and why, such as `login_required`.

    Return None if the reply shows nothing beyond its plain status or its JSON-RPC error.
    """
    login = "forbidden" if status == 403 else "login_required"
    if page := _page(as_text(step)):
        return page[1] or login
    if rejects_host(step, status):
        return "host_rejected"
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if status in (402, 403) and _says_stopped(step):
        return "deployment_gone"
    if status == 402 and (reason := _payment(step)):
        return reason
    if asks_for_login(step):
        return login
    if phrases.CHALLENGES.search(_short_page(step)):
        return "edge_blocked"
    if status in (502, 503, 504) and phrases.SAYS_WAKING.search(_words(step) or _short_page(step)):
        return "waking_up"
    if status not in (402, 403):
        return None
    if step.error:
        return "unexplained_refusal" if phrases.KEEPS_US_OUT.search(_start(step)) else "forbidden"
    return "wrong_path" if phrases.REFUSES_FOLDER.search(_start(step)) else "unexplained_refusal"


def rejects_host(step: Step, status: int) -> bool:
    """Return whether the reply says that the server does not accept the host name in our request."""
    words = _words(step)
    if phrases.NAMES_HOST_CHECK.search(words or (_start(step) if status >= 400 else "")):
        return True
    words = words or (_short_page(step) if status >= 400 else "")
    # A refusal of our login may well mention a host.
    return status < 500 and bool(phrases.REJECTS_HOST.search(words)) and not _names_login(step, words)


def asks_for_login(step: Step) -> bool:
    """Return whether the reply asks for a login through its headers, a redirect or its words."""
    status, words = step.status or 0, _words(step)
    if "www-authenticate" in step.headers and (300 <= status < 404 or (step.error and status < 300)):
        return True
    if 300 <= status < 400:
        return leads_to_sign_in(step)
    if status == 403 and b'type="password"' in step.excerpt:
        return True
    if status >= 500 or status in (405, 410):
        return False
    if step.error:
        data = _ERROR_DATA.search(step.excerpt)
        more = data[1].decode(errors="replace").lower() if data else ""
        return step.error.code == 401 or _asks_for_credentials(f"{words}\n{more}")
    if (step.succeeded or status == 404) and phrases.DESCRIBES_SITE.search(words):
        return False
    if status in (400, 403) and phrases.NAMES_KEY.search(page := _short_page(step)):
        words = page
    return _asks_for_credentials(words)


@lru_cache(maxsize=64)  # the costliest search
def _asks_for_credentials(words: str) -> bool:
    if phrases.NOT_ABOUT_OURS.search(words) or not phrases.ASKS_FOR_CREDENTIALS.search(words):
        return False
    return bool(phrases.SHOWS_WAY_IN.search(words) or not phrases.MAYBE_NOT_OURS.search(words))


def leads_to_sign_in(step: Step) -> bool:
    """Return whether the target of a redirect looks like a sign-in page."""
    if not (step.request and "location" in step.headers):
        return False
    try:
        target = urlsplit(step.headers["location"][:_SEARCHED_FOR_PHRASES].lower())
    except ValueError:
        return False
    if phrases.SIGN_IN_QUERY.search(target.query):
        return True
    asked = step.request.url
    named = phrases.SIGN_IN_PATH.search(target.path) or (
        target.hostname != asked.host and phrases.SIGN_IN_HOST.match(target.netloc)
    )
    # If the target has the same path, or one that ends in /mcp or /sse, the endpoint has only moved, even if
    # its new host or path has a name like "auth".
    same_path = target.path.rstrip("/") == asked.path.lower().rstrip("/")
    moved = same_path or phrases.ENDPOINT_PATH.search(target.path)
    return bool(named and (phrases.WAY_BACK.search(target.query) or not moved))


def _names_login(step: Step, words: str) -> bool:
    """Return whether the reply mentions credentials. Host names such as `auth.example.org` do not count."""
    words = phrases.DOTTED_NAME.sub("", words)
    return "www-authenticate" in step.headers or bool(phrases.NAMES_KEY.search(words))


def _says_stopped(step: Step) -> bool:
    """Return whether the reply says that the deployment or its account has been stopped.

    Such a notice may tell the owner to log in or to pay, but it offers a client no way in.
    """
    said = phrases.SAYS_STOPPED.search(_start(step))
    if not said or (step.error and said[0].startswith("account")):  # an MCP server means the caller's
        return False
    return not _names_login(step, _words(step)) and _payment(step) != "payment_required"


def _payment(step: Step) -> str | None:
    """Return the reason code for a 402 reply that offers the client a way to pay, or else None.

    The code is `payment_required` if the reply uses the x402 protocol, and otherwise `payment_unexplained`.
    """
    if "payment-required" in step.headers or b"x402Version" in step.excerpt:
        return "payment_required"
    way_in = step.error or "www-authenticate" in step.headers or phrases.NAMES_TERMS.search(_start(step))
    return "payment_unexplained" if way_in else None


def _start(step: Step) -> str:
    """Return the start of the reply's text in lower case, to be searched for known phrases.

    Searching the whole reply would take too long.
    """
    return step.text[:_SEARCHED_FOR_PHRASES].lower()


def _words(step: Step) -> str:
    """Return the reply's text if it is a short message, and otherwise an empty string.

    A web page does not count, and neither does a successful JSON reply that reports no failure.
    """
    if step.error:
        return step.error.message.lower()
    text = _start(step).strip()
    if len(text) > _LONGEST_REFUSAL or text.startswith("<"):
        return ""
    if step.succeeded and (step.name == "stream" or text.startswith(("{", "[", "event:", "data:"))):
        return text if phrases.REPORTS_FAILURE.search(text) else ""
    return text


def _short_page(step: Step) -> str:
    """Return the visible text of a short web page, such as an error page, and otherwise an empty string."""
    return _text_if_short(step.excerpt) if step.excerpt.lstrip().startswith(b"<") else ""


@lru_cache(maxsize=64)
def _text_if_short(page: bytes) -> str:
    lines = without_markup(page.decode(errors="replace")).splitlines()
    text = html.unescape("\n".join(filter(None, map(str.strip, lines))))
    return text.lower() if len(text) <= _LONGEST_PAGE else ""
