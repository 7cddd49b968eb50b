"""A dispatcher with one worker that has joined, and a partner's region whose jobs the tests read."""

import base64
import json
import signal
import threading
from datetime import UTC, datetime

import msgspec
import pytest

from analytics.build.analyze import analyze
from dispatcher.gateway import tokens
from muster.lab.resolver import resolver
from muster.terminal.adding import add_sources, read_sources
from muster_core.broker.client import Heartbeat
from muster_core.broker.queues import queues_of, recheck_queue_of
from muster_core.catalog.access import Login
from muster_core.errors import BadData
from muster_core.rechecks import results
from muster_core.rechecks.mailboxes import Mailboxes
from muster_core.rechecks.records import Request, new_id
from muster_core.records.check import Check
from muster_core.records.jobs import Batch
from muster_core.runtime.repeating import repeat_in_background
from muster_core.store.client import json_lines
from tests.rig import until

pytestmark = pytest.mark.service

SECRET = "s3cr3tT0k3nOfTheOperator"


def start_worker(centre, region):
    """Start a worker that has the token and none of the centre's settings."""
    alone = {"clickhouse_url": "", "redis_url": "", "allow_networks": "", "home": region.settings.home}
    dns_servers = centre.enter_context(resolver())
    return centre.start("worker", join=region.token.as_text(), dns_servers=dns_servers, **alone)


class Partner:
    """Sends a partner's heartbeat and takes its batches, but makes no check."""

    def __init__(self, region):
        self.region, self.jobs = region, []

    def work(self):
        broker, name = self.region.broker, self.region.name
        broker.beat("partner", Heartbeat(region=name, processes=1, busy=0, spool_bytes=0))
        for queue in (*queues_of(name), recheck_queue_of(name)):
            while message := broker.redis.rpop(queue):
                (body,), *_ = json.loads(base64.b64decode(json.loads(message)["body"]))
                self.jobs += msgspec.json.decode(body, type=Batch).jobs


@pytest.fixture(scope="module")
def fleet(centre):
    centre.public = [centre.url("public.test"), centre.url("broken.test", "gone")]
    centre.private = [centre.url(f"{name}.test") for name in ("internal", "private", "login")]
    internal, private, login = centre.private
    centre.private.append(centre.url("keyed.test", name=f"mcp?token={SECRET}"))
    rows = [f"{url},,yes" for url in centre.public] + [f"{internal},,", f"{private},,no"]
    rows += [f"{login},Authorization: Bearer {SECRET},yes", f"{centre.private[-1]},,"]
    (table := centre.settings.home / "servers.csv").write_text("\n".join(["url,headers,public", *rows]))
    add_sources(centre.store, read_sources(centre.settings, [str(table)]))
    # A server on loopback would never count as public by its address.
    seen_in_public = [*centre.public, private, login]
    centre.store.insert("endpoint_addresses", [{"url": url, "address": "45.0.0.1"} for url in seen_in_public])

    centre.own, centre.partner = centre.join("own"), Partner(centre.join("partner", partner=True))
    start_worker(centre, centre.own)
    working = repeat_in_background("The partner", centre.partner.work, 0.3, stop := threading.Event())
    until(lambda: len(centre.broker.workers(3)) == 2, 180)
    centre.start("dispatcher")
    centre.planned(1)
    yield centre
    stop.set()
    working.join()


def recheck(fleet, url, by_operator=True):
    """Ask for a recheck, and return it once the operator's own region has answered."""
    request = Request(id=new_id(datetime.now(UTC)), url=url, by_operator=by_operator)
    if by_operator:
        Mailboxes(fleet.broker.redis).ask(request)
    else:
        fleet.store.insert("recheck_requests", [request])

    def answered():
        found = results.load(fleet.store, request.id, datetime.now(UTC))
        return found and "own" not in found.waiting_for and found

    return until(answered)


def test_a_partner_gets_no_private_endpoint_credential_or_allowed_network(fleet):
    assert (fleet.own.settings.allow_networks, fleet.partner.region.settings.allow_networks) == (
        fleet.settings.allow_networks,
        "",
    )
    for url in [*fleet.private, fleet.url("unlisted.test")]:
        assert "partner" not in recheck(fleet, url).waiting_for
    until(lambda: "partner" in recheck(fleet, fleet.public[0]).waiting_for)
    jobs = fleet.partner.jobs
    until(lambda: {job.url for job in jobs if job.kind != "recheck"} == {*fleet.public}, 180)
    until(lambda: any(job.kind == "recheck" for job in jobs))
    checked = "SELECT uniqExact(url) FROM checks WHERE region = 'own' AND outcome = 'up'"
    until(lambda: fleet.store.value(checked) == len(fleet.private) + 1, 180)
    assert {job.url for job in jobs} == {*fleet.public}
    for job in jobs:
        assert (job.public_only, job.login or Login(), job.secret_url, job.token) == (
            True,
            Login(),
            None,
            None,
        )


def test_a_joined_region_makes_a_visitor_s_recheck_and_counts_it_under_its_own_keys(fleet):
    (check,) = recheck(fleet, fleet.url("visited.test"), by_operator=False).checks
    assert (check.region, check.outcome) == ("own", "up")
    assert fleet.broker.redis.keys(fleet.own.broker.own_keys.quotas + "*")


def test_a_closed_fail_stays_a_fail(fleet):
    query = "SELECT round FROM verdicts WHERE url = {url:String} AND verdict = 'fail' ORDER BY round"

    def failed_rounds():
        analyze(fleet.store)
        return [row["round"] for row in fleet.store.rows(query, url=fleet.public[1])]

    round, *_ = until(failed_rounds, 200, every=2)
    for attempt in (1, 9):
        passed = Check(
            url=fleet.public[1], round=round, region="own", attempt=attempt, checked_at=round, outcome="up"
        )
        with pytest.raises(BadData, match="not given"):
            fleet.own.store.insert_lines("raw_checks", json_lines([passed]))
    assert round in failed_rounds()


@pytest.mark.parametrize("moment", ["Serving metrics", "Working for region"])
def test_a_revoked_worker_exits_and_says_why_even_if_it_was_still_starting(centre, moment):
    region = centre.join()
    worker = start_worker(centre, region)
    until(lambda: moment in worker.log.read_text(), every=0.01)
    starting = moment == "Serving metrics"
    if starting:
        worker.process.send_signal(signal.SIGSTOP)
    tokens.revoke(centre.store, region.name)
    until(lambda: not any(f".{region.name}." in user for user in centre.broker.redis.acl_users()))
    worker.process.send_signal(signal.SIGCONT)
    assert worker.process.wait(90) == 1
    worker.kill()
    last = worker.log.read_text().splitlines()[-1]
    assert last.startswith(f"Error: The centre at {region.token.address} has revoked this token")
