"""Defines which servers the demo has, and when each of its staged outages happens.

Times are given as numbers of rounds. A round is one pass in which Muster checks every server.
"""

import random
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from muster.lab.listener import Request
from muster.lab.servers import KINDS, Reply
from muster_core.broker.client import RoundState
from muster_core.records.check import PASSING

REGIONS = ("america", "asia", "europe")
ROUNDS = 5
LOST_REGION, LOST_ROUND = "asia", 4
BIG_PROVIDER, OUTAGE_ROUNDS = "bigcloud.test", (2, 3)
PLATFORM, PLATFORM_PROVIDERS = "fly", 20
PLATFORM_HEADER = "Fly-Request-Id: lab\r\n"

# Public surveys find about 57% open, 25% gated, 11% not MCP and 6% unreachable.
MIX = {
    "session": 41,
    "streaming": 27,
    "stateless": 17,
    "modern": 6,
    "dual": 14,
    "sse": 8,
    "login": 50,
    "broken": 3,
    "page": 11,
    "gone": 10,
    "failing": 9,
    "hanging": 2,
    "throttling": 2,
}
_BIG_PROVIDER_SERVERS = 30
_GATEWAY_SERVERS = 12


class Server(NamedTuple):
    kind: str
    host: str
    name: str

    @property
    def path(self) -> str:
        return f"/{self.kind}/{self.name}"


def population() -> list[Server]:
    """Return the demo's servers.

    Some are tenants of one large provider, some share one gateway host, and the rest each have their own
    provider.
    """
    kinds = [kind for kind, count in MIX.items() for _ in range(count)]
    random.Random(0).shuffle(kinds)
    servers: list[Server] = []
    hosted = 0
    for number, kind in enumerate(kinds):
        host = f"mcp.provider-{number}.test"
        if kind not in ("throttling", "hanging") and hosted < _BIG_PROVIDER_SERVERS + _GATEWAY_SERVERS:
            host = f"tenant-{number}.{BIG_PROVIDER}" if hosted < _BIG_PROVIDER_SERVERS else "mcp.gateway.test"
            hosted += 1
        servers.append(Server(kind, host, f"server-{number}"))
    return servers


def on_the_platform() -> set[str]:
    """Return the hosts that fail together when the demo's hosting platform goes down.

    Each of them works otherwise, and belongs to a different provider.
    """
    own = [server for server in population() if server.host.startswith("mcp.provider-")]
    working = [one.host for one in own if KINDS[one.kind].outcome in PASSING and one.kind != "sse"]
    return set(working[:PLATFORM_PROVIDERS])


class Script:
    """Causes the demo's staged outages, each at its planned time.

    Times are counted in rounds. A round is one pass in which Muster checks every server.
    """

    def __init__(self, round_state: Callable[[], RoundState | None]) -> None:
        self._round_state = round_state
        self._ends: set[int] = set()
        self._lock = threading.Lock()
        self._on_the_platform = on_the_platform()

    def intercept(self, request: Request) -> Reply | None:
        """Make the request fail if the demo has staged an outage of its server at this time.

        Return None to let the request through.
        """
        if request.host.endswith(BIG_PROVIDER) and self._round() in OUTAGE_ROUNDS:
            raise ConnectionResetError
        if request.host in self._on_the_platform and self._round() in OUTAGE_ROUNDS:
            # A 502 from this platform would earn a late try, which would come after the outage and pass.
            return Reply(500, b"Internal error", PLATFORM_HEADER)
        return None

    def address_from(self, region: str, _name: str) -> str | None:
        """Return the address that a region's DNS server gives for any name in the demo.

        Return None while the demo is staging an outage of that region's DNS.
        """
        return None if (self._round(), region) == (LOST_ROUND, LOST_REGION) else "127.0.0.1"

    def _round(self) -> int:
        """Return which pass over all the servers the demo is making, counting from 1."""
        with self._lock:
            # Ask Redis only once the round can have ended, since asking at every request is too slow.
            if time.time() >= max(self._ends, default=0) and (state := self._round_state()):
                self._ends.add(state.start + state.seconds)
            return len(self._ends)
