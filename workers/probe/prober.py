"""Runs a check of an HTTP server from start to finish, and turns what was seen into the check's record."""

import asyncio
import logging
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Self

import httpx
import msgspec

from muster_core import __version__
from muster_core.records.check import PASSING, Check
from muster_core.records.jobs import CheckSummary, Job, witness_seconds
from muster_core.runtime.settings import Settings
from workers.probe.facts.evidence import keep_evidence
from workers.probe.facts.login_review import review_login
from workers.probe.facts.recording import NewToolLists, blame_our_own_faults, record
from workers.probe.facts.review_policy import review_tools
from workers.probe.facts.witness import ControlReply, Witness, is_silent
from workers.probe.judging.observation import Observation
from workers.probe.logins import log_in_and_check
from workers.probe.mcp.detection import Detection
from workers.probe.mcp.logged_in import check_with_login
from workers.probe.mcp.replicas import try_other_replicas
from workers.probe.mcp.sessions import Sessions
from workers.probe.net.chains import Chains, openssl_context
from workers.probe.net.connection import SLICE_BYTES
from workers.probe.net.dialer import HTTP_1, Dialer
from workers.probe.net.guard import is_allowed, one_spelling
from workers.probe.net.ipv6 import Ipv6Test
from workers.probe.net.lookup import ADDRESSES_TRIED, Lookup, look_up
from workers.probe.net.resolver import Resolver
from workers.probe.net.transport import Transport
from workers.probe.net.urls import origin_of, parse_url
from workers.probe.reading.reply_hashes import ReplyHasher
from workers.probe.result import ProbeResult
from workers.probe.sending.credentials import OwnerHeaders, owner_of
from workers.probe.sending.document import Document, OtherHosts
from workers.probe.sending.exchange import Exchange
from workers.probe.steps.clock import Clock
from workers.probe.steps.failure import Failure, failure_of
from workers.probe.steps.step import Step

log = logging.getLogger(__name__)

_HTTP2_SECONDS = 2

FollowUp = Callable[[Exchange, Observation], Awaitable[object]]
"""A function of this type sends further requests, such as a tool call, at the end of a check.

It is called only if the server is up, and before the MCP session is ended.
"""


def warm_up(settings: Settings) -> None:
    """Load the trusted root certificates ahead of the first check.

    Processes that are forked afterwards share them, and the loading does not count in any server's timings.
    """
    with suppress(Failure):
        openssl_context(settings.ca_file, True, HTTP_1)


class Prober:
    """Checks MCP servers over HTTP. The checks of one prober share a DNS resolver, but never a connection."""

    def __init__(
        self,
        settings: Settings,
        *,
        region: str,
        timeout: float | None = None,
        interactive: bool = False,
        explains: bool = False,
        public_only: bool = False,
        owner: OwnerHeaders | None = None,
        clock_error: float = 0,
        reviews_tools: bool = True,
    ) -> None:
        """Create a prober, to be used with `async with`.

        Set `interactive` for a URL that the user typed on this machine: its host and port are then contacted
        even at a private address. Set `public_only` for a stranger's URL: the operator's allowed networks are
        then closed, and errors do not name a refused address. `explains` keeps the requests and replies in
        the result. Turn `reviews_tools` off if nobody reads the findings about tools, which never change the
        outcome.
        """
        self._reviews_tools = reviews_tools
        self._region = region
        self._clock_error = timedelta(seconds=clock_error)
        self._timeout = timeout or settings.check_timeout
        self._interactive = interactive
        self._owner = owner
        self._explains = explains or interactive
        self._public_only = public_only
        self._networks = [] if public_only else settings.allowed_networks
        self._ca_file = settings.ca_file
        self._resolver = Resolver(settings.resolvers, self._timeout)
        self._user_agent = f"MusterProbe/{__version__}" + (settings.contact and f" (+{settings.contact})")
        self._control_url = settings.control_url
        self._witness = Witness(self._resolver, settings.control_url, self._reach_control)
        self._tool_lists = NewToolLists()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._tool_lists.close()
        await self._resolver.close()

    def now(self) -> datetime:
        """Return the current time, corrected for how far this machine's clock is from the scheduler's."""
        return datetime.now(UTC) - self._clock_error

    def forget_tool_lists(self) -> None:
        """Free the new tool lists that the checks have found. A prober that runs for long must call this."""
        self._tool_lists.close()
        self._tool_lists = NewToolLists()

    async def look_up(self, url: str, timeout: float | None = None) -> Lookup:
        """Resolve the URL's host name ahead of a check, so that rate limits can be applied to its addresses.

        A failure is not raised. It is stored in the `Lookup`, and the check that uses the look-up reports it.
        """
        host, started, clock = "", time.perf_counter(), Clock(timeout or self._timeout)
        try:
            host = parse_url(url).raw_host.decode()
            async with asyncio.timeout(clock.timeout):
                lookup = await look_up(self._resolver, host)
        except TimeoutError:
            lookup = Lookup(host, failure=Failure("resolver_unreachable"))
        except Exception as error:
            lookup = Lookup(host, failure=failure_of(error))
        allowed = [address for address in lookup.addresses if is_allowed(address, self._networks)]
        lookup.targets = sorted({*map(one_spelling, allowed[:ADDRESSES_TRIED])})
        lookup.seconds = time.perf_counter() - started
        lookup.stalled = min(lookup.seconds, clock.stalled)
        return lookup

    async def invented_addresses(self) -> list[str] | None:
        """Return the addresses that our DNS server gives for a name that cannot exist.

        An honest DNS server gives none. Return None if the DNS server did not answer.
        """
        return await self._resolver.invented_addresses()

    async def check(
        self,
        job: Job,
        lookup: Lookup | None = None,
        others: OtherHosts | None = None,
        then: FollowUp | None = None,
        timeout: float | None = None,
    ) -> ProbeResult:
        """Check the job's server and return the result.

        An error on our side is not raised, but gives a check whose outcome is `unmeasured`. The time that an
        earlier `lookup` took counts against the timeout. `others` fetches documents from other hosts, and
        waiting for their rate limits does not count. `then` may send further requests once the server is up.
        `timeout` replaces the prober's own timeout for this check.
        """
        started = time.perf_counter() - (lookup.seconds if lookup else 0)
        spent = (lookup.seconds, lookup.stalled) if lookup and not lookup.failure else ()
        clock = Clock(timeout or self._timeout, *spent)
        try:
            result = await log_in_and_check(
                job,
                lambda job: self._check(job, lookup, others, then, clock),
                lambda token_url: self.exchange(token_url, clock),
                self.now,
            )
        except Exception as error:
            failure = failure_of(error)
            if failure.reason == "probe_error":
                where = traceback.extract_tb(error.__traceback__)[-1]
                log.error(
                    "The probe failed with %s at %s:%s, so the check counts as not measured. "
                    "If this repeats, please report it as a bug in Muster.",
                    failure.detail,
                    where.filename,
                    where.lineno,
                )
            check = self._blank(job)
            check.outcome, check.reason = Observation(problem=failure).outcome, failure.reason
            check.detail = failure.detail or None
            result = ProbeResult(check, None, CheckSummary(outcome=check.outcome, reason=check.reason))
        check, seen = result.check, result.seen
        check.total_ms = round((time.perf_counter() - started - clock.untimed_seconds) * 1000)
        result.lag = clock.lag
        await self._witness.record_on(check)
        seen.outcome, seen.reason = check.outcome, check.reason
        seen.silent, seen.witnessed = is_silent(check), check.witnessed
        return result

    async def fetch(self, url: httpx.URL, lookup: Lookup, seconds: float, follow: bool) -> Document:
        """GET a small document, such as robots.txt, and return the reply.

        As in a check, private addresses are refused unless allowed, and the reply's size is limited. With
        `follow`, the request asks for JSON and follows redirects that stay on the same host.
        """
        async with self.exchange(str(url), Clock(min(seconds, self._timeout)), lookup) as exchange:
            try:
                step, body = await exchange.get(
                    "fetch", url, "application/json" if follow else "*/*", None, follow
                )
            except Exception as error:
                step, body = Step("fetch", failure=failure_of(error)), b""
        return Document(step, body, exchange.retry_after)

    @asynccontextmanager
    async def exchange(
        self, url: str, clock: Clock | None = None, lookup: Lookup | None = None, trust: bool = False
    ) -> AsyncIterator[Exchange]:
        """Yield an `Exchange`, which sends HTTP requests to the URL, and close its connections afterwards.

        This is for requests outside a check, such as one for an OAuth token. As in a check, replies are
        limited in size and private addresses are refused. `trust` lets the URL itself be at a private
        address.
        """
        exchange, transport, _ = self._open(url, lookup, clock or Clock(self._timeout), trust)
        async with aclosing(transport):
            yield exchange

    async def _reach_control(self) -> ControlReply | None:
        """Request the control URL, whose reply shows whether our own network works.

        The operator chose that URL, so it may be at a private address.
        """
        clock = Clock(witness_seconds(self._timeout))
        async with self.exchange(self._control_url, clock, trust=True) as exchange:
            step, body = await exchange.get("control", exchange.url, "*/*", follow=False)
        return ControlReply.of(step, body, verified=exchange.url.scheme == "https")

    def _open(
        self,
        url: str,
        lookup: Lookup | None,
        clock: Clock,
        trust: bool = False,
        job: Job | None = None,
    ) -> tuple[Exchange, Transport, Dialer]:
        """Create the objects that send one check's requests to the URL. Nothing connects yet.

        The exchange holds the check's HTTP conversation. It writes each request through the transport, which
        gets its connections from the dialer.
        """
        trusted = origin_of(parse_url(url)) if self._interactive or trust else None
        job = job or Job(url=url)
        chains = Chains(self._ca_file, job)
        dialer = Dialer(
            self._resolver, self._networks, chains, trusted, lookup, self._clock_error, self._public_only
        )
        transport, owner = Transport(dialer), owner_of(job) or self._owner
        return Exchange(url, transport, clock, self._user_agent, owner), transport, dialer

    def _blank(self, job: Job) -> Check:
        """Return the row that will record this check, with its URL, region and time but no results yet."""
        return Check(
            url=job.url,
            round=datetime.fromtimestamp(job.round, UTC),
            region=self._region,
            attempt=job.attempt,
            checked_at=self.now(),
            outcome="unmeasured",
            deep=job.deep,
            logged_in=bool(job.login and (job.login.headers or job.login.oauth or job.token)),
            last_region=job.last_region,
            probe_version=__version__,
        )

    async def _check(
        self, job: Job, lookup: Lookup | None, others: OtherHosts | None, then: FollowUp | None, clock: Clock
    ) -> ProbeResult:
        check = self._blank(job)
        exchange, transport, dialer = self._open(job.real_url, lookup, clock, job=job)
        transport.expects_refusals = job.long_dead and not job.deep
        if job.tool_hash and not (job.deep or job.login or then or self._explains):
            exchange.reply_hasher = ReplyHasher(job.tool_hash, job.tool_seal)
        sessions = Sessions(exchange, known_safe_to_end=job.leaves_session is False, deep=job.deep)
        origin = origin_of(exchange.url)
        try:
            try:
                observation = await Detection(exchange, sessions, job.era, job.deep).run()
                if job.login:
                    await check_with_login(exchange, observation, job.login)
                if then and observation.outcome == "up" and exchange.retry_after is None:
                    await then(exchange, observation)
                if job.deep:
                    addresses = dialer.addresses_for_replicas(origin)
                    with clock.untimed():
                        await try_other_replicas(exchange, transport, observation, addresses)
            finally:
                await sessions.end()
            observation.at_public_address = is_allowed(dialer.facts.address or "", [])
            with clock.untimed():
                await review_login(check, job, exchange, observation, others)
        finally:
            await transport.aclose()
        blame_our_own_faults(observation, exchange)
        if job.deep and exchange.retry_after is None:
            check.http2 = await dialer.agrees_to_http2(origin, clock.within(_HTTP2_SECONDS))
            with clock.untimed():
                if observation.outcome in PASSING and await Ipv6Test.finds_dead(dialer, origin, clock):
                    observation.findings.add("dead_ipv6_address")
        if origin in dialer.outdated_ciphers:
            observation.findings.add("outdated_ciphers")

        check = msgspec.structs.replace(check, **msgspec.structs.asdict(dialer.facts))
        check.leaves_session = False if observation.era in ("modern", "sse") else sessions.left
        check.first_byte_ms = transport.first_byte_ms
        # If the OAuth metadata was left unread, the check is not stored as deep. A dispatcher that restarts
        # and reads this row then asks for another deep check.
        check.deep = job.deep and not observation.auth_postponed
        record(check, observation, exchange)
        keep_evidence(check, observation, exchange, dialer.cnames)
        seen = CheckSummary(
            outcome=check.outcome,
            reason=check.reason,
            era=check.era,
            auth_kind=check.auth_kind,
            leaves_session=check.leaves_session,
            retry_after=exchange.retry_after,
            deep_postponed=observation.auth_postponed,
            chains=known if (known := dialer.chains.known) != job.chains else None,
        )
        result = ProbeResult(check, None, seen)
        result.refusal_status = observation.decisive.status if observation.decisive else None
        if (lines := observation.lists.get("tools")) is not None:
            if lines.size > SLICE_BYTES:
                await exchange.clock.let_others_run()
            result.tool_list = self._tool_lists.record(lines, job, check, seen)
            if check.tool_hash == job.tool_hash and (first := observation.first_page) and first.page:
                seen.tool_seal = first.page.reply_hash
        remarks = []
        if self._reviews_tools:
            remarks = await review_tools(check, job, observation, clock, self._explains)
        if seen.tool_hash and check.reviewed:
            seen.tool_findings = tuple(check.review_findings)
        if self._explains:
            result.steps, result.observation, result.remarks = exchange.steps, observation, remarks
        return result
