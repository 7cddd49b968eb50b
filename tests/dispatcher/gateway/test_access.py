"""What a region's token lets it do in the centre's Redis, and what the gateway serves without a token."""

import socket
import ssl
import time
from contextlib import closing, suppress

import httpx
import pytest
from msgspec.structs import replace
from redis import AuthenticationError, Redis, ResponseError
from redis.exceptions import NoPermissionError

from dispatcher.catalog.snapshot import CachedCatalog
from dispatcher.gateway import tokens
from dispatcher.gateway.certificates import _self_signed
from dispatcher.gateway.redis_users import require_locked
from dispatcher.gateway.service import Gateway
from dispatcher.planning.regions import expected_regions
from muster.local.redis import local_redis
from muster_core.broker import keys
from muster_core.broker.client import Broker, Heartbeat
from muster_core.broker.queues import queue_of, queues_of, recheck_queue_of
from muster_core.errors import BadInput, MusterError, StoreAway, TokenRefused
from muster_core.rechecks.mailboxes import Mailboxes
from muster_core.rechecks.records import RegionCheck
from muster_core.records.jobs import Batch, CheckSummary, Job, Report
from tests.certificates import issue
from tests.rig import until
from workers.joining import GatewayStore
from workers.pacing import FleetPacer, TurnRequest

pytestmark = pytest.mark.service


def allowed(region, commands):
    """Return those of the commands that Redis does not refuse for lack of permission."""
    passed = []
    for command in commands:
        with suppress(NoPermissionError):
            region.broker.redis.execute_command(*command.split())
            passed.append(command)
    return passed


def batch_for(name):
    job = Job(url="http://a.test/mcp", deadline=time.time() + 600)
    return Batch(id="b", region=name, timeout=1, patience=1, jobs=[job])


def test_a_region_reads_its_own_queue_and_no_other(centre):
    ours, theirs = centre.join(), centre.join()
    for region in (ours, theirs):
        assert centre.broker.queues.send(batch_for(region.name))
    others = [*queues_of(theirs.name), recheck_queue_of(theirs.name)]
    reads = ("RPOP {}", "BRPOP {} 1", "LRANGE {} 0 -1", "LLEN {}", "DUMP {}", "ZRANGE {}:tickets 0 -1")
    assert allowed(ours, [read.format(queue) for read in reads for queue in others]) == []
    assert allowed(ours, [f"HGETALL {key}" for key in (theirs.broker.own_keys.unacked, "unacked")]) == []
    with pytest.raises(ResponseError, match=r"can't access|permission"):
        ours.broker.redis.eval(f"return redis.call('RPOP', '{queue_of(theirs.name)}')", 0)
    assert ours.broker.redis.rpop(queue_of(ours.name))
    assert centre.broker.queued(theirs.name) == 1


def test_a_region_cannot_list_keys_or_hosts_or_manage_redis(centre):
    region = centre.join()
    FleetPacer(centre.broker.redis).hold("private.test", 60)
    listing = ["KEYS *", "SCAN 0", "RANDOMKEY", "MONITOR", "INFO", "CLIENT LIST", "SLOWLOG GET", "ACL LIST"]
    managing = ["CONFIG GET *", "SELECT 1", "FLUSHDB", "HGETALL muster:joined", "GET muster:round"]
    reads = (
        "ZRANGE {} 0 -1",
        "ZSCAN {} 0",
        "ZPOPMIN {}",
        f"ZUNIONSTORE {region.broker.own_keys.unacked} 1 {{}}",
    )
    named = (keys.FREE_HOSTS, keys.SLOWED_HOSTS, keys.TAKEN_SLOTS)
    assert allowed(region, listing + managing + [read.format(key) for read in reads for key in named]) == []

    pacer = FleetPacer(region.broker.redis)
    assert pacer.held() == {keys.held_name("private.test")}
    assert pacer.reserve([TurnRequest(host, 0, 5, 1) for host in ("private.test", "b.test")]) == [None, 0]


def test_a_region_cannot_put_a_key_of_the_wrong_type_where_the_dispatcher_reads(centre):
    region = centre.join()
    own, queue = region.broker.own_keys, queue_of(region.name)
    writes = {"string": "SET {} x", "list": "RPUSH {} x", "hash": "HSET {} x y", "set": "SADD {} x"}
    writes |= {"zset": "ZADD {} 1 x", "renamed": f"RENAME {own.unacked} {{}}"}
    kinds = dict.fromkeys((own.heartbeats, own.metrics), "hash") | dict.fromkeys(keys.PACER, "zset")
    kinds |= dict.fromkeys((own.reports, own.answers, queue), "list")
    kinds |= dict.fromkeys((queue + keys.TICKETS, keys.JOB_FORMAT, "muster:round", "muster:dispatcher"))
    wrong = [write.format(key) for key in kinds for kind, write in writes.items() if kind != kinds[key]]
    assert allowed(region, wrong) == []
    with pytest.raises(ResponseError, match=r"can't (run|access)|permission"):
        region.broker.redis.eval("return redis.call('SET', KEYS[1], 'x')", 1, own.heartbeats)


def test_a_region_cannot_report_beat_or_answer_under_another_name(centre):
    ours, theirs = centre.join(), centre.join()
    for other in (theirs.broker.own_keys, keys.WorkerKeys()):
        writes = [f"RPUSH {other.reports} x", f"RPUSH {other.answers} x", f"HSET {other.heartbeats} x y"]
        assert allowed(ours, writes) == []

    joined = [ours.name, theirs.name]
    ours.broker.report(Report(batch="b", region=theirs.name, results=[None]))
    (report,) = centre.broker.take_reports(joined)
    assert report.fits(batch_for(ours.name)) and not report.fits(batch_for(theirs.name))

    ours.broker.beat("worker", Heartbeat(region=theirs.name, processes=1, busy=0, spool_bytes=0))
    assert [beat.region for beat in centre.broker.workers(200, joined)] == [ours.name]

    for name in joined:
        Mailboxes(ours.broker.redis, ours.broker.own_keys).answer("id", RegionCheck(region=name))
    assert [check.region for _, check in Mailboxes(centre.broker.redis).take_answers(joined)] == [ours.name]


def test_revoking_locks_out_one_region_and_a_new_token_lets_it_back_in(centre):
    revoked, other = centre.join(), centre.join()
    with pytest.raises(BadInput, match="has a token already"):
        tokens.issue(centre.store, revoked.name, partner=False)
    revoked.broker.require()
    tokens.revoke(centre.store, revoked.name)
    until(lambda: not any(f".{revoked.name}." in user for user in centre.broker.redis.acl_users()))
    again = centre.join(revoked.name)
    with pytest.raises(AuthenticationError):
        revoked.broker.redis.ping()
    with pytest.raises(TokenRefused):
        revoked.store.welcome()
    for region in (other, again):
        assert region.broker.redis.ping() and region.store.welcome()


def test_a_revoked_region_that_still_looks_alive_does_not_join_again(centre, muster):
    name = centre.join().name
    catalog = CachedCatalog(centre.store, centre.settings, time.time())
    catalog.refresh([name])
    assert name in expected_regions(centre.store)
    assert muster("regions", "revoke", name, clickhouse_url=centre.store.url).returncode == 0
    catalog.refresh([name, "newcomer"])
    assert expected_regions(centre.store) & {name, "newcomer"} == {"newcomer"}


def test_a_partner_does_not_inherit_the_jobs_of_an_earlier_region_with_its_name(centre):
    assert centre.broker.queues.send(batch_for("handed-over"))
    assert centre.join("handed-over", partner=True).broker.queued("handed-over") == 0


def test_nothing_is_served_without_tls(centre):
    region = centre.join()
    for request in (b"*1\r\n$4\r\nPING\r\n", b"GET /welcome HTTP/1.1\r\nHost: centre\r\n\r\n"):
        with socket.create_connection((region.token.host, region.token.port), timeout=60) as plain:
            plain.sendall(request)
            with suppress(ConnectionResetError):
                assert plain.recv(100)[:1] in (b"", b"\x15")  # The byte begins a TLS alert.


def test_nothing_is_served_without_the_secret(centre):
    region, other = centre.join(), centre.join()
    with (
        closing(GatewayStore(replace(region.token, region=other.name))) as store,
        pytest.raises(TokenRefused),
    ):
        store.welcome()
    trust = ssl.create_default_context(cadata=region.token.certificate)
    with httpx.Client(base_url=f"https://{region.token.address}", verify=trust, trust_env=False) as web:
        assert (web.get("/welcome").status_code, web.post("/rows/raw_checks").status_code) == (401, 401)
    anonymous = "rediss://" + region.settings.redis_url.partition("@")[2]
    with Redis.from_url(anonymous) as redis, pytest.raises(AuthenticationError):
        redis.ping()


def test_a_worker_trusts_only_the_certificate_in_its_token(centre):
    another = ssl.PEM_cert_to_DER_cert(_self_signed("127.0.0.1")[0])
    with (
        closing(GatewayStore(replace(centre.join().token, certificate=another))) as store,
        pytest.raises(StoreAway, match="is not the centre that issued"),
    ):
        store.welcome()


@pytest.mark.parametrize("user", ["default", "guest"])
def test_a_redis_with_a_user_that_needs_no_password_is_refused(tmp_path, user):
    with local_redis(tmp_path) as url, Broker(url) as broker:
        require_locked(broker)
        broker.redis.execute_command("ACL", "SETUSER", user, "on", "nopass")
        with pytest.raises(MusterError, match="has no password"):
            require_locked(broker)


def test_a_region_gets_the_certificates_of_the_ca_file_but_not_its_private_key(centre, tmp_path):
    first, second, file = issue(), issue(), tmp_path / "roots.pem"
    file.write_bytes(first.pem + first.key_pem + second.pem)
    token = centre.join(partner=True).token
    gateway = Gateway(replace(centre.settings, ca_file=str(file)), centre.store, centre.broker)
    welcome = gateway._app().test_client().get("/welcome", auth=(token.region, token.secret)).json
    assert welcome["extra_roots"].encode() == first.pem + second.pem


def test_a_report_with_an_impossible_size_is_skipped_and_the_next_one_is_read(centre):
    region = centre.join()
    for batch, size in (("impossible", 10**400), ("sound", 1000)):
        region.broker.report(Report(batch=batch, results=[CheckSummary(outcome="up", tool_bytes=size)]))
    assert [report.batch for report in centre.broker.take_reports([region.name])] == ["sound"]
