"""Files visitors' requests for checks in the store, where the dispatcher picks them up.

The limits here only protect the store from a flood. The dispatcher decides whether a request is carried out.
"""

import hmac
import ipaddress
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, cast
from urllib.parse import urlsplit

from cachetools import LRUCache
from flask import Flask, abort, current_app, request
from werkzeug.exceptions import HTTPException, TooManyRequests

from analytics.site.rechecks.showing import find
from analytics.site.visit import site
from muster_core.errors import BadInput
from muster_core.rechecks.records import Request, new_id
from muster_core.rechecks.rules import Allowance, Limited
from muster_core.store.client import Store

_IPV6_PREFIX = 56
"""IPv6 addresses with this prefix in common are one visitor, since one customer often has that many."""
_REMEMBERED = 1000


class Filed(NamedTuple):
    id: str
    """The id under which the result will appear."""
    repeated: bool
    """Whether the id is that of an earlier request for the same thing."""


class Filing:
    """Writes requests to the store. The `store` connects as a user that may only insert requests."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._key = secrets.token_bytes()
        self._allowance, self._lock = Allowance(), threading.Lock()
        self._requests = LRUCache[str, Request](_REMEMBERED)
        self._latest = LRUCache[tuple[str, str, str], str](_REMEMBERED)

    def file(self, *, url: str = "", submits: str = "", name: str = "") -> Filed:
        """Store a request to check a URL, or to submit the URL of a check.

        A quick repeat of a request gets the same id, and does not count against the visitor's limit.
        """
        with self._lock:
            earlier = self._latest.get((url, submits, name))
        if earlier and _answers_a_repeat(earlier):
            return Filed(earlier, repeated=True)
        filed = Request(
            id=new_id(site().clock()),
            url=url,
            submits=submits,
            name=name,
            visitor=hmac.digest(self._key, _visitor().encode(), "sha256")[:12].hex(),
            published=site().settings.site_is_published,
        )
        with self._lock:
            self._allowance.take(filed.visitor)
        self._store.insert("recheck_requests", [filed])
        with self._lock:
            self._requests[filed.id], self._latest[url, submits, name] = filed, filed.id
        return Filed(filed.id, repeated=False)

    def recall(self, id: str) -> Request | None:
        """Return a recent request, so that its form can be filled in again if the request fails.

        The request comes from memory, because the site may not read the table of requests.
        """
        with self._lock:
            return self._requests.get(id)


def _answers_a_repeat(id: str) -> bool:
    """Say whether a request's result still stands for a repeat of the request. A refusal never does."""
    with suppress(HTTPException):
        earlier = find(id)
        return earlier.state not in ("refused", "limited") and site().clock() < earlier.next_check_at
    return False


def take_requests(app: Flask, store: Store) -> None:
    """Let visitors ask for checks. Without this call, the site shows results but has no form."""
    app.extensions["filing"] = Filing(store)


def filing() -> Filing | None:
    """Return the object that stores visitors' requests for checks, or None if the site takes none."""
    return cast(Filing | None, current_app.extensions.get("filing"))


def require_open() -> Filing:
    """Return the object that stores visitors' requests for checks, or answer 403 if the site takes none."""
    return filing() or abort(
        403, "This site takes no requests for checks. You can run `muster check URL` on your own machine."
    )


@contextmanager
def visitor_request() -> Iterator[Filing]:
    """Yield the object that stores a visitor's request for a check, and turn refusals into HTTP errors.

    A request that another site's web page sent is refused.
    """
    open_filing = require_open()
    if not _is_from_here():
        abort(403, "Another web page cannot ask for a check. Use the form on this site.")
    try:
        yield open_filing
    except Limited as error:
        raise TooManyRequests(str(error), retry_after=error.seconds) from None
    except BadInput as error:
        abort(400, str(error))


def _is_from_here() -> bool:
    """Say whether the request came from this site's own page, or from a program that is not a browser.

    A browser sends `Sec-Fetch-Site` or `Origin` with every POST.
    """
    if fetched_by := request.headers.get("Sec-Fetch-Site"):
        return fetched_by == "same-origin"
    origin, ours = request.headers.get("Origin"), urlsplit(site().settings.site_url or request.host_url)
    return origin is None or origin.lower() == f"{ours.scheme}://{ours.netloc}".lower()


def _visitor() -> str:
    """Return the address or the IPv6 network by which a visitor's requests are counted.

    Behind proxies, `remote_addr` is the address that the outermost proxy saw.
    """
    address = request.remote_addr or ""
    with suppress(ValueError):
        ipv6 = ipaddress.IPv6Address(address.strip("[]"))
        return str(ipv6.ipv4_mapped or ipaddress.IPv6Network((int(ipv6), _IPV6_PREFIX), strict=False))
    return address
