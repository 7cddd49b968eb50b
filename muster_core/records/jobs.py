"""Defines the messages between the dispatcher and the workers. All times are Unix seconds.

The dispatcher sends a `Batch` of `Job`s, and the worker answers with a `Report` that has a `CheckSummary` for
each job. The full results go from the worker straight to ClickHouse.
"""

from typing import Annotated, Literal, NamedTuple

import msgspec

from muster_core.catalog.access import Login, Token
from muster_core.records.check import Era, Outcome

JOB_FORMAT = 4
MAX_HOLD_SECONDS = 300
"""The longest time for which one 429 reply pauses a whole host, whatever its Retry-After says."""
ADDRESS_RATE_FACTOR = 10
"""An IP address may be checked this many times as often as a host, since a CDN puts many hosts on one."""


def address_gap(host_gap: float) -> float:
    """Return the least number of seconds between the starts of two checks on one IP address.

    The result is at least 0.1 ms, because the pacer cannot tell closer times apart.
    """
    return max(host_gap / ADDRESS_RATE_FACTOR, 1e-4)


def witness_seconds(timeout: float) -> float:
    """Return the timeout for each test that a worker makes of its own network when a server is silent.

    The tests are a DNS query, and a request to an address that should always answer (the control URL).
    """
    return min(2, timeout / 4)


class Kind(NamedTuple):
    """Describes how one kind of job is scheduled."""

    checks: bool = True
    """Whether the job checks the server. If not, it only reads robots.txt."""
    grace: int = 0
    """How long after its round's end the job may still start, as a multiple of the check timeout."""
    rereads_robots: bool = True
    """Whether the job may do the daily read of robots.txt. A job of any kind may do the first read."""
    urgent: bool = False
    """Whether the job goes first at a crowded IP address, and a batch of such jobs first in its region."""
    apart: bool = False
    """Whether the job is a one-off check that a person asked for, and belongs to no round.

    Its result is explained to that person, and is not stored in `raw_checks`.
    """


KINDS = {
    "first": Kind(),
    "confirmation": Kind(grace=4, rereads_robots=False, urgent=True),
    "late": Kind(grace=5, rereads_robots=False, urgent=True),
    "makeup": Kind(grace=2, rereads_robots=False),
    "robots": Kind(checks=False),
    "recheck": Kind(rereads_robots=False, urgent=True, apart=True),
}


class KnownChains(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The certificate chains for which a check may use the faster TLS library, rustls, instead of OpenSSL.

    `workers/probe/net/chains.py` has the rule.
    """

    fingerprints: tuple[bytes, ...] = ()
    """The chains of certificates that OpenSSL has accepted for the endpoint, newest first."""
    misses: int = 0
    """The number of checks in a row in which rustls had to hand over to OpenSSL."""


NO_CHAINS = KnownChains()


class Job(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One check for a worker to make, with what the dispatcher remembers about the endpoint."""

    url: str
    """The normalised URL with its secrets masked, which identifies the endpoint."""
    secret_url: str | None = None
    """The real URL to request, or None if `url` has nothing masked."""
    host: str = ""
    round: int = 0
    kind: str = "first"
    attempt: int = 1
    read_robots: bool = False
    first_read: bool = False
    """Whether robots.txt has never been read, in which case the worker must read it before the check."""
    delay: float = 0
    """The seconds to wait after the batch starts. The delays spread a batch's checks evenly."""
    deadline: float = 0
    """The time after which the check is dropped if it has not started."""
    urgent: bool = False
    """Whether the job may wait longer than others for a crowded IP address, so that it gets a turn."""
    era: Era = "unknown"
    """The generation of the MCP protocol to try first. The check still records what it actually finds."""
    deep: bool = False
    """Whether this is the endpoint's daily thorough check, which also reads facts that rarely change."""
    long_dead: bool = False
    """Whether the endpoint has failed for a day. If so, all protocol generations may share one connection."""
    seemed_asleep: bool = False
    """An earlier try of this round found the server asleep, so a pass gets the finding `slow_to_wake`."""
    tool_hash: str | None = None
    """The hash of the tool list that is already stored, so that the same list is not sent again."""
    tool_seal: int | None = None
    """A hash of the reply that last carried that tool list. An identical reply is not examined again."""
    tool_findings: tuple[str, ...] | None = None
    """The findings from reviewing that tool list, or None if they are not known."""
    auth_kind: str | None = None
    """The kind of login that the server last asked for, such as OAuth.

    If the server now asks for another kind, the check reads its OAuth metadata again.
    """
    watches_login: bool = False
    """Whether the check reads the OAuth metadata in any case, because the server is watched."""
    leaves_session: bool | None = None
    """Whether the server left a session open after the last check that could tell."""
    chains: KnownChains = NO_CHAINS
    paid_off_at: int = 0
    """The time at which the endpoint's quota for storing its lists of tools has refilled.

    Each stored list moves this time later, so a server whose tools keep changing cannot fill the disk.
    """
    recheck: str = ""
    """For a recheck, the id of the request that this job answers."""
    for_visitor: bool = False
    """Whether a visitor asked for the check, so that it counts against the visitors' limit per IP address."""
    public_only: bool = False
    """Whether the check may reach only public addresses, even if the operator allows private networks."""
    unlisted: bool = False
    """Whether the URL is not in the catalog. A 429 for such a URL does not pause the host's regular checks.

    Otherwise a visitor could keep a whole host unmeasured by asking for a path that always answers 429.
    """
    spared: tuple[str, ...] = ()
    """The opted-out domains that the check must not contact, even for OAuth metadata or robots.txt."""
    login: Login | None = None
    token: Token | None = None
    """The latest access token for the login's OAuth client or sign-in."""
    permit: str = ""
    """The dispatcher's signature on this job, without which a remote region cannot store the job's rows."""
    last_region: bool = False
    """Whether every other live region that may check the endpoint has already tried it in this round."""

    @property
    def real_url(self) -> str:
        return self.secret_url or self.url


class Batch(msgspec.Struct, kw_only=True):
    """The jobs that one Celery task runs in one region."""

    format: int = JOB_FORMAT
    id: str
    region: str
    timeout: float
    patience: float
    """How long a job may wait for rate limits. A job that would wait longer goes back to the dispatcher."""
    host_gap: float = 0
    """The least seconds between two checks of one host. For one IP address, it is a tenth of this."""
    shares_holds: bool = True
    """Whether a 429 stops the host for the whole fleet, or only for this batch."""
    watched: bool = False
    """Whether the checks are of watched servers, so that the batch overtakes those of the ordinary rounds."""
    jobs: list[Job]
    clock_lead: float = 0
    """The seconds by which the dispatcher's clock was ahead of Redis's when the batch was sent."""
    sent_at: float = 0
    """When the batch was sent, by Redis's clock, or 0 if it has not been sent."""

    @property
    def expires_at(self) -> float:
        return max((job.deadline for job in self.jobs), default=float("inf"))

    @property
    def urgent(self) -> bool:
        return self.watched or {KINDS[job.kind].urgent for job in self.jobs} == {True}

    @property
    def apart(self) -> bool:
        return any(KINDS[job.kind].apart for job in self.jobs)


class CheckSummary(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The parts of a finished check that the dispatcher needs for planning further checks."""

    outcome: Outcome
    reason: str = ""
    silent: bool = False
    """Whether nothing replied, in which case our own network may be at fault."""
    witnessed: bool = False
    """Whether the worker confirmed that its own network was working when nothing replied."""
    waking: bool = False
    """The check failed as it would while a sleeping server starts."""
    answerer: int = 0
    """A hash of the address, name and tools of the server that answered a check without TLS, or else 0.

    The same hash for unrelated endpoints suggests that one server is answering in the place of the others.
    """
    resolver: Literal["untested", "honest", "lying"] = "untested"
    """Says how the worker's DNS resolver answered when it was asked for a name that cannot exist.

    It is "honest" if it found no address, and "lying" if it gave the same address at which this check passed.
    """
    era: Era = "unknown"
    tool_hash: str | None = None
    tool_seal: int | None = None
    tool_findings: tuple[str, ...] | None = None
    auth_kind: str | None = None
    tool_bytes: Annotated[int, msgspec.Meta(ge=0, le=2**32)] = 0
    """The size of the tool list, if this check sent the list to the store."""
    deep_postponed: bool = False
    """Whether a rate limit kept the check from reading the OAuth metadata, so that the next check should."""
    leaves_session: bool | None = None
    chains: KnownChains | None = None
    """The updated certificate chains, or None if those in the job have not changed."""
    retry_after: float | None = None
    token: Token | None = None
    """A newly obtained access token, for later checks to use."""


class Report(msgspec.Struct, kw_only=True):
    """A worker's answer to a batch, which it sends after it has written the batch's rows."""

    batch: str
    region: str | None = None
    """The region that sent the report, if that region joined with a token.

    The dispatcher fills this in from the Redis key that held the report, so a worker cannot name another
    region.
    """
    lag: float = 0
    """The seconds for which the worker's own load delayed a passing check, as the median of the batch."""
    results: list[CheckSummary | None]
    """One summary for each job, in the batch's order, with None for a check that was not made."""
    addresses: list[list[str]] = []
    """The IP addresses of each job's host, in the batch's order, even if the check was not made."""
    throttled: dict[str, float] = {}
    """For each host that answered 429 to a check or a request for robots.txt, its Retry-After in seconds."""
    robots: dict[str, str | None] = {}
    """For each origin, the rules that its robots.txt has for Muster, or None if it could not be read."""

    def fits(self, batch: Batch) -> bool:
        """Say whether the report comes from the batch's region, and has a result for each of its jobs."""
        sizes = {len(self.results), len(self.addresses) or len(self.results)}
        return self.region in (None, batch.region) and sizes == {len(batch.jobs)}
