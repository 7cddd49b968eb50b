"""Gives each demo server the properties that reports count, such as its SDK, platform and TLS version.

The live servers and the made-up history both use these properties, so the two agree.
"""

import json
import random
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from muster.lab.script import PLATFORM, Server, on_the_platform


class TlsSetup(NamedTuple):
    """Describes a host's TLS version, its certificate's issuer and whether it offers HTTP/2."""

    tls_version: str
    certificate_issuer: str
    http2: bool


TLS_SETUPS = (
    TlsSetup("TLSv1.3", "Lab Free Certificates", True),
    TlsSetup("TLSv1.3", "Lab Cloud Trust", False),
    TlsSetup("TLSv1.2", "Lab Corporate Trust", False),
)
IDENTITY_HOSTS = ("login.signon.test", "id.passport.test")

_TOPICS = "notes mail orders invoices tickets papers flights songs recipes contacts charts places".split()  # noqa: SIM905
_on_the_platform = cache(on_the_platform)


class ServerProperties(NamedTuple):
    """Holds the properties of one demo server."""

    tls_setup: TlsSetup
    live_tls: bool
    """Whether the running demo server uses TLS.

    Few of them do, because loading root certificates would slow the demo's checks down.
    """
    ipv6: bool
    platform: str | None
    sdk: str
    null_cursor: bool
    """Whether the tool list ends with a null cursor, which the TypeScript clients reject."""
    issuer_host: str
    topic: str
    """The noun in the names of the server's tools, such as "notes"."""
    place: str
    """The noun in the descriptions of the server's tools, such as "workspace"."""


@cache
def properties_of(server: Server) -> ServerProperties:
    """Return the server's properties, which are chosen at random but are the same in every run."""
    by_host, own = random.Random(server.host), random.Random(f"traits of {server.name}")
    tls_setup = by_host.choices(TLS_SETUPS, [10, 5, 3])[0]
    platform = by_host.choice(["cloudflare", "cloudflare", "vercel", "render", None, None])
    handshake = server.kind in ("session", "streaming", "stateless")
    return ServerProperties(
        tls_setup=tls_setup,
        live_tls=handshake and server.host.startswith("mcp.provider-") and by_host.random() < 0.12,
        ipv6=by_host.random() < 0.4,
        platform=None
        if server.kind == "sse"
        else PLATFORM
        if server.host in _on_the_platform()
        else platform,
        sdk=own.choice(["typescript", "typescript", "python", "unknown"]) if handshake else "unknown",
        null_cursor=handshake and own.random() < 0.1,
        issuer_host=own.choice([*IDENTITY_HOSTS, server.host]),
        topic=own.choice(_TOPICS),
        place=own.choice(["workspace", "account", "team", "project"]),
    )


def registry_reply(urls: dict[Server, str], listed_at: dict[Server, datetime], now: datetime) -> str:
    """Return the servers as the JSON that a registry would send. Some entries name the wrong transport."""
    return json.dumps(
        {"servers": [_entry(server, url, listed_at.get(server), now) for server, url in urls.items()]}
    )


def _entry(server: Server, url: str, listed_at: datetime | None, now: datetime) -> dict[str, Any]:
    dice = random.Random(f"entry of {server.name}")
    declares_sse = (server.kind == "sse") != (dice.random() < 0.08)
    published = (listed_at or now - timedelta(days=dice.randrange(40, 220))).isoformat()
    official = {"status": "deprecated" if dice.random() < 0.05 else "active", "isLatest": True}
    return {
        "server": {
            "name": server.name,
            "version": f"1.{dice.randrange(5)}.0",
            "repository": {"url": f"https://code.test/{server.name}", "source": "git"},
            "remotes": [{"type": "sse" if declares_sse else "streamable-http", "url": url}],
        },
        "_meta": {
            "io.modelcontextprotocol.registry/official": official
            | {"publishedAt": published, "updatedAt": published}
        },
    }
