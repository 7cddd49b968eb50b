"""What the dispatcher and the workers say to each other. Times are Unix seconds."""

from typing import NamedTuple

import msgspec

from muster_core.catalog.access import Login, Token
from muster_core.records.check import Era, Outcome

JOB_FORMAT = 4
MAX_HOLD_SECONDS = 300
"""The longest that one 429 stops a whole host, whatever its Retry-After."""
ADDRESS_RATE_FACTOR = 10
"""An IP address may be visited this many times as fast as a host. A CDN has thousands of names on one."""


def address_gap(host_gap: float) -> float:
    """The least time between two starts on one address. Below the floor, slots could not be told apart."""
    return max(host_gap / ADDRESS_RATE_FACTOR, 1e-4)


def witness_seconds(timeout: float) -> float:
    """How long the resolver, and then the control URL, may take to vouch for our path."""
    return min(2, timeout / 4)


class Kind(NamedTuple):
    """All that differs between kinds of job."""

    checks: bool = True  # False if it only reads robots.txt
    grace: int = 0  # how many timeouts after its round's end it may still start
    rereads_robots: bool = True  # it may make the daily read; any kind makes an origin's first
    urgent: bool = False  # it goes first at a crowded address, and a batch of these first in its region
    apart: bool = False  # it belongs to no round: its check is explained, and never reaches `raw_checks`


KINDS = {
    "first": Kind(),
    "confirmation": Kind(grace=4, rereads_robots=False, urgent=True),
    "late": Kind(grace=5, rereads_robots=False, urgent=True),
    "makeup": Kind(grace=2, rereads_robots=False),
    "robots": Kind(checks=False),
    "recheck": Kind(rereads_robots=False, urgent=True, apart=True),
}


class KnownChains(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What lets a routine check use the cheaper TLS library. `workers/probe/net/chains.py` has the rule."""

    fingerprints: tuple[bytes, ...] = ()
    """The chains of certificates that OpenSSL has accepted for the endpoint, newest first."""
    misses: int = 0
    """In how many checks in a row rustls has had to give up."""


NO_CHAINS = KnownChains()


class Job(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One check to make."""

    url: str
    """The public key: normalised and masked."""
    secret_url: str | None = None
    """The URL to probe, where it differs from the public one."""
    host: str = ""
    round: int = 0
    kind: str = "first"
    attempt: int = 1
    read_robots: bool = False
    first_read: bool = False
    """robots.txt has never been read, so the check may not be made without that."""
    delay: float = 0
    """Seconds from the start of the batch, which spread its checks evenly."""
    deadline: float = 0
    """A check that has not started by then is dropped."""
    host_gap: float = 0
    """The least time between two starts on this host. The pacer lengthens it after a 429."""
    urgent: bool = False
    """It may queue longer for its address than others, and so gets in when they do not."""
    era: Era = "unknown"
    """Where to start. A hint, never an observation."""
    deep: bool = False
    long_dead: bool = False
    """It has failed for a day, so its eras may be tried on one connection."""
    seemed_asleep: bool = False
    """An earlier try of this round found the server asleep, so a pass gets the finding `slow_to_wake`."""
    tool_hash: str | None = None
    """The tool list that is stored already."""
    tool_seal: int | None = None
    """Stands for the reply in which that list last came. The same reply is not judged again."""
    tool_findings: tuple[str, ...] | None = None
    """What the review of that list found. None if that is not known."""
    auth_kind: str | None = None
    """What the server last asked of a stranger. If that has changed, any check reads the OAuth metadata."""
    leaves_session: bool | None = None
    """Whether the last check that could tell left one open."""
    chains: KnownChains = NO_CHAINS
    paid_off_at: int = 0
    """When the endpoint's credit for tool lists is full again."""
    recheck: str = ""
    """The id of the request that it answers."""
    for_visitor: bool = False
    """It counts against the limit of its addresses."""
    public_only: bool = False
    """The operator's allowed networks are closed to it."""
    unlisted: bool = False
    """A 429 stops no round: a stranger could otherwise pick a path that keeps a whole host unmeasured."""
    spared: tuple[str, ...] = ()
    """Domains to which its server may not send us for OAuth metadata or robots.txt."""
    login: Login | None = None
    token: Token | None = None
    """The last one that the login's OAuth client got."""
    last_region: bool = False

    @property
    def real_url(self) -> str:
        return self.secret_url or self.url


class Batch(msgspec.Struct, kw_only=True):
    format: int = JOB_FORMAT
    id: str
    region: str
    timeout: float
    patience: float
    """How long a check may wait for turns. One that would wait longer goes back to the dispatcher."""
    host_gap: float = 0
    """The gap for hosts that only serve a document. An address's gap follows from it."""
    jobs: list[Job]
    clock_lead: float = 0
    """How far the dispatcher's clock was ahead of Redis's."""
    sent_at: float = 0
    """By Redis's clock; 0 until it is sent."""

    @property
    def expires_at(self) -> float:
        return max((job.deadline for job in self.jobs), default=float("inf"))

    @property
    def urgent(self) -> bool:
        return {KINDS[job.kind].urgent for job in self.jobs} == {True}

    @property
    def apart(self) -> bool:
        return any(KINDS[job.kind].apart for job in self.jobs)


class CheckSummary(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What the dispatcher needs to know of a finished check."""

    outcome: Outcome
    reason: str = ""
    silent: bool = False
    """Nothing replied, and that may be our fault."""
    witnessed: bool = False
    waking: bool = False
    """The check failed as it would while a sleeping server starts."""
    era: Era = "unknown"
    tool_hash: str | None = None
    tool_seal: int | None = None
    tool_findings: tuple[str, ...] | None = None
    auth_kind: str | None = None
    tool_bytes: int = 0
    """The size of the list, if this check sent it to the store."""
    deep_postponed: bool = False
    """The check got no turn for the OAuth metadata."""
    leaves_session: bool | None = None
    chains: KnownChains | None = None
    """None if the job's still hold."""
    retry_after: float | None = None
    token: Token | None = None
    """A new one, for later checks."""


class Report(msgspec.Struct, kw_only=True):
    """Sent once a batch's rows are written."""

    batch: str
    results: list[CheckSummary | None]
    """In the order of the batch's jobs. None for a check that was not made."""
    addresses: list[list[str]] = []
    """In the same order, those that each job's name led to, also if it then found no room."""
    throttled: dict[str, float] = {}
    """By host, the Retry-After of a 429 for a check or for robots.txt."""
    robots: dict[str, str | None] = {}
    """By origin, the rules that robots.txt has for us; None where it could not be read."""
