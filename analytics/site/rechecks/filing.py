"""Files visitors' requests for checks in the store, where the dispatcher picks them up.

The limits here only protect the store from a flood. The dispatcher decides whether a request is carried out.
"""

import hmac
import ipaddress
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast
from urllib.parse import urlsplit

from cachetools import TTLCache, cached
from flask import Flask, abort, current_app, request
from werkzeug.exceptions import TooManyRequests

from analytics.site.visit import site
from muster_core.errors import BadInput
from muster_core.rechecks.records import Request, new_id
from muster_core.rechecks.rules import REPEAT_SECONDS, Allowance, Limited
from muster_core.store.client import Store

_IPV6_PREFIX = 56
"""IPv6 addresses with this prefix in common are one visitor, since one customer often has that many."""


class Filing:
    """Writes requests to the store. The `store` connects as a user that may only insert requests."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._key = secrets.token_bytes()
        self._allowance, self._lock = Allowance(), threading.Lock()
        self.file = cached(TTLCache(1000, REPEAT_SECONDS), lock=self._lock)(self._file)
        """Stores a request for a check, and returns the id under which its result will appear.

        A quick repeat of a request gets the same id, and does not count against the visitor's limit.
        """

    def _file(self, *, url: str = "", submits: str = "", name: str = "") -> str:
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
        return filed.id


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
