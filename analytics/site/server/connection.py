"""Works out what an app must be told to connect to a server: a name, a URL, a transport and headers.

A visitor pastes these into a shell or a config file, where apps expand `$NAME` and `${...}`. So every value
here is reduced to characters that mean nothing to a shell, to JSON, to TOML or to an app.
"""

import ipaddress
import re
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from analytics.discounts.decisions import Row
from muster_core.catalog.masking import MASK
from muster_core.catalog.remotes import BLANK

_BEARER = {"Authorization": "Bearer YOUR_TOKEN"}
_BASIC = {"Authorization": "Basic YOUR_BASE64_USER_AND_PASSWORD"}
_MASKED = re.compile(rf"{MASK}-[0-9a-f]{{16}}|(?<==){MASK}(?=[&;]|$)")
_USER_INFO = re.compile(r"^(https?://)[^/?#]*@")
_HEADER_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_HEADER_VALUE = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ._/+=,;:-]{0,199}")
_SET_BY_THE_APP = {
    "accept",
    "content-type",
    "content-length",
    "host",
    "mcp-protocol-version",
    "mcp-session-id",
}
_MOST_HEADERS = 8
_LONGEST_NAME = 32
_GENERIC = {"mcp", "server", "mcp-server", "remote", "api", "www"}
_LOCAL_ENDINGS = (".localhost", ".local", ".internal", ".lan", ".home.arpa")


class Connection(NamedTuple):
    """Holds the values for an app's config. A secret is a placeholder that begins with `YOUR_`."""

    name: str
    url: str
    transport: str
    """This is `http` for Streamable HTTP, or `sse` for the older HTTP+SSE."""
    headers: dict[str, str]
    login: str
    """The kind of login that Muster saw, such as `none`, `oauth` or `token`, or else `unknown`."""
    guesses_header: bool = False
    """Whether the header is only the usual one, because neither the server nor its entry names one."""

    @property
    def placeholders(self) -> list[str]:
        return [*dict.fromkeys(re.findall(r"YOUR_[A-Z0-9_]+", " ".join([self.url, *self.headers.values()])))]


def is_on_the_web(url: str) -> bool:
    """Say whether an app that connects from its maker's cloud could reach the URL."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    try:
        is_public = ipaddress.ip_address(host).is_global
    except ValueError:
        is_public = "." in host and not host.endswith(_LOCAL_ENDINGS)
    return is_public and parts.scheme == "https"


def connection_to(name: str, url: str, observed: Row, declared: dict[str, Any]) -> Connection:
    """Return the connection to one URL of the server `name`. `declared` is its remote in the registry."""
    login = observed.get("auth_kind") or "unknown"
    address, has_user_info = _USER_INFO.subn(r"\1", url)
    numbers = count(1)
    address, keys = _MASKED.subn(
        lambda _: "YOUR_KEY" if (n := next(numbers)) == 1 else f"YOUR_KEY_{n}", address
    )
    headers = dict(_declared_headers(declared.get("headers"), login))
    has_secret = keys or any("YOUR_" in value for value in headers.values())
    guesses = login == "token" and not (has_secret or has_user_info)
    # Apps refuse a URL with a user name and password, so those move to the header that they stand for.
    if has_user_info or (login == "basic" and not has_secret):
        headers |= _BASIC
    elif guesses:
        headers |= _BEARER
    address = quote(address, safe=":/?&=%@+,;[]*()", errors="replace")
    return Connection(
        _short_name(name, url), address, transport_of(url, observed, declared), headers, login, guesses
    )


def transport_of(url: str, observed: Row, declared: dict[str, Any]) -> str:
    """Return the measured transport. If a login hid it, go by the registry, and else by the URL's path."""
    if (era := observed.get("era", "unknown")) != "unknown":
        is_older = era == "sse"
    elif declared.get("type") in ("sse", "streamable-http"):
        is_older = declared["type"] == "sse"
    else:
        is_older = url.partition("?")[0].rstrip("/").endswith("/sse")
    return "sse" if is_older else "http"


def _short_name(name: str, url: str) -> str:
    """Return a name that every app accepts, such as `notes` for `com.example/notes` or `com.notes/mcp`."""
    host = _MASKED.sub("", url.split("/")[2].rpartition("@")[2]).split(".")
    namespace, _, last = ("" if name == url else name).rpartition("/")
    for candidate in (last, namespace.rpartition(".")[2], *host[:-1]):
        short = re.sub(r"[^a-z0-9]+", "-", candidate.lower())[:_LONGEST_NAME].strip("-")
        if short not in _GENERIC and re.search("[a-z]", short):
            return short
    return "my-server"


def _declared_headers(headers: Any, login: str) -> Iterator[tuple[str, str]]:
    """Yield the headers that the registry entry requires, and its secret ones if the server wants a token."""
    for header in headers[:_MOST_HEADERS] if isinstance(headers, list) else ():
        name = header.get("name") if isinstance(header, dict) else None
        if not (isinstance(name, str) and _HEADER_NAME.fullmatch(name)) or name.lower() in _SET_BY_THE_APP:
            continue
        is_authorization = name.lower() == "authorization"
        is_secret = bool(header.get("isSecret")) or is_authorization
        # An Authorization header would keep an app from starting an OAuth login.
        if login == "oauth" and is_secret:
            continue
        if header.get("isRequired") or (is_secret and login in ("token", "basic", "forbidden")):
            given = str(header.get("value") or header.get("default") or "")
            value = BLANK.sub(lambda blank: _placeholder(blank[1]), given.replace("${", "{"))
            if not _HEADER_VALUE.fullmatch(value) or MASK in value or (is_secret and "YOUR_" not in value):
                usual = _BASIC if login == "basic" else _BEARER
                value = usual["Authorization"] if is_authorization else _placeholder(name.removeprefix("X-"))
            yield name, value


def _placeholder(name: str) -> str:
    return "YOUR_" + (re.sub(r"[^A-Z0-9]+", "_", name.upper()).strip("_").removeprefix("YOUR_") or "VALUE")
