"""Downloads the list of servers from the official MCP registry, or from a registry with the same API.

One download of all the pages is called a walk. Pages are requested one at a time, and the walk waits and
tries again when the registry is busy.
"""

import logging
import re
import ssl
import time
from collections.abc import Callable
from datetime import timedelta
from urllib.parse import urlsplit

import httpx
import tenacity
import urllib3

from dispatcher.catalog.sources.replies import NotAReply, read_reply
from dispatcher.catalog.sources.source import Source
from muster_core import __version__
from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.catalog.masking import mask_url
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.text import printable

OFFICIAL = "registry"
OFFICIAL_URL = "https://registry.modelcontextprotocol.io/v0.1/servers"

MAX_PAGES = 20_000
MAX_PAGE_BYTES = 32 * 2**20
PAGE_SECONDS = 90
MAX_WAIT_SECONDS = 600
LONGEST_WAIT = timedelta(days=7)
"""The longest Retry-After that is honoured. A sync that is due later than this was dated by a fast clock."""
TRIES = 8
TRIES_WITHOUT_ANSWER = 3
"""An unanswered first page gets fewer tries, because a wrong URL is more likely than a busy registry."""

# The library logs each request's URL, and a private registry's may hold a token.
logging.getLogger("httpx").setLevel(logging.WARNING)


class _Failed(Exception):
    """A page could not be read. `temporary` is true if the failure may be temporary."""

    def __init__(self, why: str, *, temporary: bool = False, retry_after: float = 0, answered: bool = True):
        super().__init__(why)
        self.temporary = temporary
        self.retry_after = retry_after
        self.answered = answered


def is_registry(given: str) -> bool:
    return given == OFFICIAL or bool(re.match(r"https?://", given, re.IGNORECASE))


def registry_source(given: str) -> Source:
    """Return an empty list of servers for the registry at `given`, which `walk` then downloads into.

    A registry's root URL and the URL of its list of servers count as the same registry.
    """
    try:
        parts = urlsplit(normalise(OFFICIAL_URL if given == OFFICIAL else given))
    except BadUrl as error:
        raise BadInput(f"Cannot use that URL: {error}.") from None
    path = parts.path.rstrip("/")
    if not path.endswith("/servers"):
        path += "/servers" if re.search(r"/v\d[\d.]*$", path) else "/v0.1/servers"
    # Drop parameters that select part of the registry, or the sync would retire all other servers.
    query = [pair for pair in parts.query.split("&") if not re.match(r"(cursor|limit|version)=|$", pair)]
    url = parts._replace(path=path, query="&".join(query)).geturl()
    name = mask_url(url)
    return Source(OFFICIAL if url == OFFICIAL_URL else name, "registry", url if url != name else None)


def walk(
    source: Source,
    settings: Settings,
    *,
    on_page: Callable[[int], None] = lambda _: None,
    on_wait: Callable[[str], None] = lambda _: None,
    sleep: Callable[[float], None] = time.sleep,
) -> None:
    """Download every page of the registry into `source`. If that fails, `source.failure` says why."""
    url = httpx.URL(OFFICIAL_URL if source.name == OFFICIAL else source.secret_url or source.name)
    url = url.copy_merge_params({"version": "latest", "limit": 100})
    cursors: set[str] = set()
    page = 1

    def give_up(state: tenacity.RetryCallState) -> bool:
        failure = _failure(state)
        tries = TRIES if failure.answered or page > 1 else TRIES_WITHOUT_ANSWER
        return state.attempt_number >= tries or failure.retry_after > MAX_WAIT_SECONDS

    with_retries = tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, _Failed) and error.temporary),
        wait=lambda state: max(2 ** (state.attempt_number - 1), _failure(state).retry_after),
        stop=give_up,
        before_sleep=lambda state: on_wait(
            f"page {page}: {_failure(state)}; trying again in {state.upcoming_sleep:.0f} s"
        ),
        sleep=sleep,
        reraise=True,
    )
    try:
        with _client(settings) as client:
            while cursor := with_retries(_read_page, client, url, source, page):
                if cursor in cursors or page == MAX_PAGES:
                    raise _Failed("its pages never end")
                on_page(page)
                cursors.add(cursor)
                page += 1
                url = url.copy_set_param("cursor", cursor)
    except _Failed as failure:
        source.failure, source.retry_after = f"page {page}: {failure}", failure.retry_after
    except httpx.InvalidURL:
        source.failure = f"page {page}: its cursor cannot be sent in a URL"


def _failure(state: tenacity.RetryCallState) -> _Failed:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, _Failed)
    return error


def _client(settings: Settings) -> httpx.Client:
    trust = httpx.create_ssl_context()
    if settings.ca_file:
        trust.load_verify_locations(settings.ca_file)
    agent = f"MusterProbe/{__version__}" + (f" (+{settings.contact})" if settings.contact else "")
    return httpx.Client(
        verify=trust,
        timeout=httpx.Timeout(PAGE_SECONDS, connect=10),
        headers={"User-Agent": agent, "Accept": "application/json", "Accept-Encoding": "gzip"},
    )


def _read_page(client: httpx.Client, url: httpx.URL, source: Source, page: int) -> str | None:
    """Add one page's servers to `source`, and return the cursor of the next page, if there is one."""
    deadline = time.monotonic() + PAGE_SECONDS
    body = bytearray()
    try:
        with client.stream("GET", url) as reply:
            _require_success(reply)
            for chunk in reply.iter_bytes():
                body += chunk
                if len(body) > MAX_PAGE_BYTES:
                    raise _Failed(f"the reply is larger than {MAX_PAGE_BYTES >> 20} MiB")
                if time.monotonic() > deadline:
                    raise _Failed(f"the reply took more than {PAGE_SECONDS} s", temporary=True)
        return read_reply(source, bytes(body), f"page {page}, ")
    except (httpx.RequestError, ssl.SSLError) as error:
        # A protocol error quotes the server, which may quote the URL.
        said = "" if isinstance(error, httpx.ProtocolError) else printable(str(error))
        raise _Failed(f"no answer ({said or type(error).__name__})", temporary=True, answered=False) from None
    except NotAReply as error:
        raise _Failed(f"the reply is not a list of servers ({error})", temporary=page > 1) from None


def _require_success(reply: httpx.Response) -> None:
    status = reply.status_code
    if reply.has_redirect_location:
        target = mask_url(reply.headers["location"].partition("?")[0])
        raise _Failed(f"HTTP {status}, a redirect to {printable(target[:200])}")
    if status != 200:
        wait = _retry_after(reply.headers.get("retry-after", ""))
        raise _Failed(
            f"HTTP {status}" + (f", asking for a wait of {wait:.0f} s" if wait else ""),
            temporary=status in (408, 429) or status >= 500,
            retry_after=wait,
        )


def _retry_after(value: str) -> float:
    """Convert a Retry-After header, which holds seconds or a date, to seconds. The limit is one week."""
    try:
        return urllib3.Retry(retry_after_max=int(LONGEST_WAIT.total_seconds())).parse_retry_after(value)
    except (urllib3.exceptions.InvalidHeader, ValueError):
        return 0
