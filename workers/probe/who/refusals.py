"""Who is behind a reply that is not the answer, as a reason."""

import re
from functools import lru_cache
from urllib.parse import urlsplit

from workers.probe.step import Step
from workers.probe.who import phrases
from workers.probe.who.vendors import VENDORS

_LONGEST_REFUSAL = 1500
_SEARCHED_FOR_PHRASES = 4096
_BY_STATUS = {401: "login_required", 407: "intercepted", 421: "host_rejected", 429: "throttled"}
_BY_STATUS |= {451: "unexplained_refusal", 511: "intercepted"}
# A vendor's page for a blocked client can be much like its page for a stopped deployment, so it comes first.
_PAGES = [
    (name, "intercepted" if vendor.role == "filter" else reason, re.compile(sign))
    for name, vendor in VENDORS.items()
    for reason, signs in [
        ("edge_blocked", vendor.blocked),
        ("deployment_gone", vendor.gone),
        ("", vendor.sign_in),
    ]
    for sign in signs
]


def as_text(step: Step) -> str:
    """What the signs are searched in. A JSON-RPC message is the server's own, and may quote anything."""
    body = b"" if step.result or step.error else step.excerpt
    headers = "".join(f"{name}: {value[:500]}\n" for name, value in step.headers.items())
    return f"http {step.status}\n{headers}\n{body.decode(errors='replace')}".lower()


@lru_cache(maxsize=64)  # a step is judged several times
def _page(text: str) -> tuple[str, str] | None:
    return next(((name, reason) for name, reason, sign in _PAGES if sign.search(text)), None)


def vendor_of(step: Step) -> str | None:
    """Whose page this is."""
    return page[0] if (page := _page(as_text(step))) else None


def who_refused(step: Step, status: int) -> str | None:
    """None where the reply shows no more than its status or its error says."""
    login = "forbidden" if status == 403 else "login_required"
    if page := _page(as_text(step)):
        return page[1] or login
    if rejects_host(step, status):
        return "host_rejected"
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if status == 402 and (reason := _payment(step)):
        return reason
    if asks_for_login(step):
        return login
    if status not in (402, 403):
        return None
    if step.error:
        return "unexplained_refusal" if phrases.KEEPS_US_OUT.search(_start(step)) else "forbidden"
    if phrases.SAYS_STOPPED.search(_start(step)):
        return "deployment_gone"
    if phrases.REFUSES_FOLDER.search(_start(step)):
        return "wrong_path"
    return "unexplained_refusal"


def rejects_host(step: Step, status: int) -> bool:
    words = _words(step)
    if status >= 400 and phrases.NAMES_HOST_CHECK.search(words or _start(step)):
        return True
    return status < 500 and bool(phrases.NAMES_HOST_CHECK.search(words) or phrases.REJECTS_HOST.search(words))


def asks_for_login(step: Step) -> bool:
    """In any way but by its status."""
    status, words = step.status or 0, _words(step)
    if 300 <= status < 404 and "www-authenticate" in step.headers:
        return True
    if 300 <= status < 400:
        return leads_to_sign_in(step)
    if status == 403 and b'type="password"' in step.excerpt:
        return True
    asks = status < 500 and phrases.ASKS_FOR_CREDENTIALS.search(words)
    return bool(asks) and not phrases.NOT_ABOUT_OURS.search(words)


def leads_to_sign_in(step: Step) -> bool:
    if not (step.request and "location" in step.headers):
        return False
    if page := _page(as_text(step)):
        return not page[1]
    try:
        target = urlsplit(step.headers["location"].lower())
    except ValueError:
        return False
    asked = step.request.url
    moved = target.path.rstrip("/") != asked.path.lower().rstrip("/")
    # With the same path, it is the endpoint that has moved, whatever its new host is called.
    named = phrases.SIGN_IN_PATH.search(target.path) or (
        target.hostname != asked.host and phrases.SIGN_IN_HOST.match(target.netloc)
    )
    return moved and bool(named or phrases.SIGN_IN_QUERY.search(target.query))


def _payment(step: Step) -> str | None:
    if "payment-required" in step.headers or b"x402Version" in step.excerpt:
        return "payment_required"
    way_in = step.error or "www-authenticate" in step.headers or phrases.NAMES_TERMS.search(_start(step))
    return "payment_unexplained" if way_in else None


def _start(step: Step) -> str:
    """Phrases cost more to search for than signs."""
    return step.text[:_SEARCHED_FOR_PHRASES].lower()


def _words(step: Step) -> str:
    """The refusal, if the reply is one in a few words. A web page is not, nor an API's account of itself."""
    if step.error:
        return step.error.message.lower()
    text = _start(step).strip()
    if len(text) > _LONGEST_REFUSAL or text.startswith("<"):
        return ""
    if step.succeeded and (step.name == "stream" or text.startswith(("{", "[", "event:", "data:"))):
        return text if phrases.REPORTS_FAILURE.search(text) else ""
    return text
