"""What sets the demo's servers apart in the census. The lab acts it out, and the simulation states it."""

import json
import random
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from muster.lab.script import PLATFORM, Server, on_the_platform


class Front(NamedTuple):
    """What ends a host's TLS."""

    tls_version: str
    certificate_issuer: str
    http2: bool


FRONTS = (
    Front("TLSv1.3", "Lab Free Certificates", True),
    Front("TLSv1.3", "Lab Cloud Trust", False),
    Front("TLSv1.2", "Lab Corporate Trust", False),
)
IDENTITY_HOSTS = ("login.signon.test", "id.passport.test")

_TOPICS = "notes mail orders invoices tickets papers flights songs recipes contacts charts places".split()  # noqa: SIM905
_on_the_platform = cache(on_the_platform)


class Traits(NamedTuple):
    front: Front
    live_tls: bool
    """Few have it, since each worker process that meets TLS must load its roots within a short round."""
    ipv6: bool
    platform: str | None
    sdk: str
    null_cursor: bool
    """Its tool list ends with a null cursor, which the TypeScript clients reject."""
    issuer_host: str
    topic: str
    place: str
    """Its tools are named for the topic, and described with the place."""


@cache
def traits_of(server: Server) -> Traits:
    by_host, own = random.Random(server.host), random.Random(f"traits of {server.name}")
    front = by_host.choices(FRONTS, [10, 5, 3])[0]
    platform = by_host.choice(["cloudflare", "cloudflare", "vercel", "render", None, None])
    handshake = server.kind in ("session", "streaming", "stateless")
    return Traits(
        front=front,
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
    """The servers as a registry would list them. Some declare the wrong transport."""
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
