"""Parses and compares the URLs that come from lists of servers and from the servers themselves."""

from functools import lru_cache
from urllib.parse import urljoin, urlsplit

import httpx

from muster_core.catalog.endpoint import parse_address
from workers.probe.steps.failure import Failure

Origin = tuple[str, str, int]
_DEFAULT_PORTS = {"http": 80, "https": 443}


@lru_cache(maxsize=1024)  # A check needs its URL again after the look-up.
def parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """Parse an http or https URL, relative to `base` if that is given, or raise `Failure`.

    The result has no user name, password or fragment, and an IP address in it has its standard spelling.
    """
    try:
        parts = urlsplit(urljoin(str(base), text.strip()) if base else text)
        host, port = parts.hostname, parts.port
        if parts.scheme not in _DEFAULT_PORTS or not host or port == 0:
            raise ValueError
        host = str(parse_address(host) or host)
        authority = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
        return httpx.URL(parts._replace(netloc=authority, fragment="").geturl())
    except (ValueError, httpx.InvalidURL):
        raise Failure("invalid_url") from None


def origin_of(url: httpx.URL) -> Origin:
    return url.scheme, url.raw_host.decode(), url.port or _DEFAULT_PORTS[url.scheme]


def host_of(url: httpx.URL) -> str:
    """Return the URL's host without a final dot, so that `example.com.` and `example.com` count as one."""
    return url.raw_host.decode().removesuffix(".")


def is_local(url: httpx.URL) -> bool:
    """Return whether the URL names this machine, as `localhost` or by a loopback address."""
    host = url.raw_host.decode()
    address = parse_address(host)
    return address.is_loopback if address else host.rpartition(".")[2] == "localhost"


def redirect_from(url: httpx.URL, location: str) -> httpx.URL | None:
    """Return a redirect's target, or None if it is invalid, leaves the host or goes from https to http."""
    try:
        target = parse_url(location, url)
    except Failure:
        return None
    if target.raw_host != url.raw_host or (url.scheme, target.scheme) == ("https", "http"):
        return None
    return target
