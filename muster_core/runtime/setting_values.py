"""Parses and checks the value of each setting that is more than a plain text or a number.

Each function raises `ValueError` for a bad value, with words that `settings.py` puts in its error message.
"""

import base64
import ipaddress
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
GATEWAY_PORT = 8760
_SCHEME = r"[A-Za-z0-9]+://"


def split_list(text: str) -> list[str]:
    return text.replace(",", " ").split()


def host_and_port(text: str, usual_port: int = GATEWAY_PORT) -> tuple[str, int]:
    parts = urlsplit(f"//{text}")
    if parts.netloc != text or parts.port == 0 or not re.fullmatch(r"[a-z0-9.:-]+", parts.hostname or ""):
        raise ValueError("it must be a host or HOST:PORT, such as centre.example.com:8760 or [2001:db8::1]")
    return parts.hostname or "", parts.port or usual_port


def parse_networks(text: str) -> list[Network]:
    return [ipaddress.ip_network(part, strict=False) for part in split_list(text)]


def signing_keys(text: str) -> list[bytes]:
    keys = []
    for secret in split_list(text):
        encoded = re.fullmatch(r"(?:whsec_)?([A-Za-z0-9+/]{32,86})=*", secret)
        if not encoded or len(encoded[1]) % 4 == 1:
            raise ValueError('make one with `echo "whsec_$(openssl rand -base64 32)"`')
        keys.append(base64.b64decode(encoded[1] + "=="))
    return keys


def notify_urls(text: str) -> list[str]:
    """Split a text into Apprise URLs. A comma or a space ends a URL only if another URL follows it."""
    parts = re.split(rf"\n|[\s,]+(?={_SCHEME})", text)
    urls = [url for part in parts if (url := part.strip().rstrip(","))]
    if not all(re.match(_SCHEME, url) for url in urls):
        raise ValueError("each URL must start with the name of a service, as slack://TOKEN does")
    return urls


def label_routes(text: str) -> list[tuple[str, str, str]]:
    """Return each route of the setting `notify_routes` as a label's name, its value and an Apprise URL."""
    try:
        table = msgspec.json.decode(text or "{}", type=dict[str, dict[str, str | list[str]]])
    except msgspec.DecodeError:
        raise ValueError("it must give a URL, or a list of URLs, for each value of a label") from None
    return [
        (label, value, url)
        for label, values in table.items()
        for value, urls in values.items()
        for url in notify_urls(urls if isinstance(urls, str) else "\n".join(urls))
    ]


def _check_resolvers(text: str) -> None:
    for server in split_list(text):
        address = urlsplit(f"//{server}")
        if server.count(":") > 1 and not server.startswith("["):
            ipaddress.ip_address(server)
        else:
            ipaddress.ip_address(address.hostname or "")
            _ = address.port


def _check_url(url: str, *schemes: str) -> None:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        # The library's own message may quote part of a password.
        raise ValueError("its host or port cannot be read; percent-encode / ? # in a password") from None
    if parts.scheme not in schemes or not parts.hostname:
        raise ValueError(f"it must start with {schemes[0]}:// or {schemes[1]}:// and name a host")


def _check_header(text: str) -> None:
    if not (text.isascii() and text.isprintable()):
        raise ValueError("a header can carry only printable ASCII")


def _check_licence(licence: str) -> None:
    if not re.fullmatch(r"[\w.-]+|https?://\S+", licence, re.ASCII):
        raise ValueError("it is neither an id nor a URL")


def _check_bucket(url: str) -> None:
    _check_url(url, "https", "http")
    parts = urlsplit(url)
    if parts.username is not None or parts.query or parts.fragment:
        raise ValueError("the key, its secret and the region have settings of their own")
    if not re.fullmatch(r"(/(?!\.\.?(/|$))[\w.=-]+)+/?", parts.path, re.ASCII):
        raise ValueError("its path must start with the bucket, and have only letters, digits and . _ = - /")


def _check_roots(path: str) -> None:
    if b"-----BEGIN CERTIFICATE-----" not in Path(path).read_bytes():
        raise ValueError("it holds no PEM certificate")


def _check_home(home: Path) -> None:
    if home.exists() and not home.is_dir():
        raise ValueError("it is not a folder")


VALIDATORS: dict[str, Any] = {
    "home": _check_home,
    "clickhouse_url": lambda url: _check_url(url, "http", "https"),
    "clickhouse_read_url": lambda url: _check_url(url, "http", "https"),
    "clickhouse_request_url": lambda url: _check_url(url, "http", "https"),
    "redis_url": lambda url: _check_url(url, "redis", "rediss"),
    "site_url": lambda url: _check_url(url, "http", "https"),
    "listen": host_and_port,
    "centre_address": host_and_port,
    "allow_networks": parse_networks,
    "dns_servers": _check_resolvers,
    "control_url": lambda url: _check_url(url, "http", "https"),
    "ca_file": _check_roots,
    "contact": _check_header,
    "export_licence": _check_licence,
    "export_s3_url": _check_bucket,
    "export_s3_key_id": _check_header,
    "notify": notify_urls,
    "notify_routes": label_routes,
    "heartbeat_url": lambda url: _check_url(url, "http", "https"),
    "webhook_url": lambda url: _check_url(url, "http", "https"),
    "webhook_secret": signing_keys,
}
