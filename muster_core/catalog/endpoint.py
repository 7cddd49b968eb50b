"""Normalises URLs, so that each endpoint has one spelling, and finds a URL's host and provider.

A provider is the organisation behind a host, taken to be its registrable domain. For example, `a.example.com`
and `b.example.com` both have the provider `example.com`.
"""

import ipaddress
import re
import socket
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import idna

from muster_core.errors import BadInput

MAX_URL_LENGTH = 4096
_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?")
_TEMPLATE = re.compile(r"\{[\w.-]*\}")
PLAIN_URL = re.compile(
    r"https?://(?=[^/:]{1,253}[/:])(?P<host>(?:[a-z0-9-]{1,63}\.)*[a-z][a-z0-9-]{0,62})"
    r"(?::(?!80/|443/)[1-9][0-9]{0,3}|:[1-5][0-9]{4})?"
    r"/[a-z0-9./_-]*(?<!\.)"
)
"""A URL that is normal as it stands: a host name, perhaps a port, and a path, all in lower case.

Most URLs are like this. A large catalog is read much faster because they are not parsed any further.
"""


class BadUrl(BadInput):
    """A URL cannot be used. The message never quotes the URL, which may hold a secret."""


def normalise(text: str) -> str:
    """Return the standard spelling of a URL, or raise `BadUrl`.

    The host is put in lower case and ASCII, and a default port and a fragment are dropped. The path, a
    trailing slash and the query are kept as they are, because they can select a different server.
    """
    text = text.strip()
    if len(text) > MAX_URL_LENGTH:
        raise BadUrl(f"the URL is longer than {MAX_URL_LENGTH} characters")
    if PLAIN_URL.fullmatch(text):
        return text
    if not text.isprintable() or " " in text:
        raise BadUrl("the URL holds a space or an invisible character")
    if _TEMPLATE.search(text):
        raise BadUrl("the URL is a template: fill in the part in braces")
    try:
        parts = urlsplit(text)
        port = parts.port
    except ValueError:
        raise BadUrl("the URL's host or port cannot be read") from None
    if parts.scheme not in _DEFAULT_PORTS:
        raise BadUrl("the URL must start with https:// or http://")
    if port == 0:
        raise BadUrl("the URL's port cannot be 0")
    user_info, at, _ = parts.netloc.rpartition("@")
    authority = (user_info and user_info + at) + normal_host(parts.hostname or "")
    if port not in (None, _DEFAULT_PORTS[parts.scheme]):
        authority += f":{port}"
    return f"{parts.scheme}://{authority}{parts.path or '/'}{'?' if parts.query else ''}{parts.query}"


def host_of(url: str) -> str:
    """Return the host name or IP address of a normalised URL, without brackets or a final dot."""
    plain = PLAIN_URL.fullmatch(url)
    return (plain["host"] if plain else urlsplit(url).hostname or "").removesuffix(".")


def provider_of(host: str) -> str:
    """Return a host's registrable domain, or the host itself if it is an IP address.

    Only the ICANN part of the Public Suffix List is used, so all `*.workers.dev` hosts have one provider.
    """
    if address := address_of(host):
        return address
    return host if host.rpartition(".")[2].isdigit() else str(_suffix_list().privatesuffix(host) or host)


def identity_provider_of(url: str, issuer_host: str | None) -> str | None:
    """Return the provider that runs a server's OAuth login, or "own-domain" if it is the server's provider.

    The issuer's full host is not used, because that would count each customer of one vendor separately.
    """
    if not issuer_host:
        return None
    provider = provider_of(issuer_host.lower().removesuffix("."))
    return "own-domain" if provider == provider_of(host_of(url)) else provider


def parse_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Return the IP address that a host spells, or None for a name. Forms such as `127.1` are understood."""
    try:
        if ":" in host:
            return ipaddress.ip_address(host.strip("[]"))
        return ipaddress.IPv4Address(socket.inet_aton(host.removesuffix("."))) if host[:1].isdigit() else None
    except (ValueError, OSError):
        return None


def needs_resolver(host: str) -> bool:
    """Return whether reaching the host takes a DNS lookup."""
    return not parse_address(host) and host.rpartition(".")[2] != "localhost"


def address_of(host: str) -> str | None:
    """Return the standard spelling of a host that is an IP address, or None for a name.

    An IPv4 address that is wrapped in IPv6, such as `::ffff:127.0.0.1`, is returned as plain IPv4.
    """
    address = parse_address(host)
    return str(getattr(address, "ipv4_mapped", None) or address) if address else None


def normal_host(host: str) -> str:
    """Return a lower-case host as it appears in a normalised URL: in ASCII, with brackets around IPv6."""
    try:
        if not host.isascii():
            host = idna.encode(host, uts46=True).decode()
        host = address_of(host) or host
        if ":" in host:
            return f"[{ipaddress.IPv6Address(host).compressed}]"
    except ValueError:
        raise BadUrl("the URL's host is not a valid name or address") from None
    if len(host) > 254 or not _HOST_NAME.fullmatch(host):
        raise BadUrl("the URL's host is not a valid name or address")
    return host


@cache
def _suffix_list() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(only_icann=True)
