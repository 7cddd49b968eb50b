"""What the dispatcher lets through, whatever the site has filed."""

import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from dispatcher.catalog.endpoints import scheduled_endpoints
from dispatcher.catalog.opt_outs import set_opt_outs
from dispatcher.catalog.robots import Robots
from dispatcher.catalog.sources import sync
from dispatcher.catalog.sources.source import Entry, Source
from dispatcher.planning.hints import Hint
from dispatcher.planning.planner import PendingCheck
from dispatcher.planning.timing import Timing
from dispatcher.rechecks.intake import Intake
from dispatcher.rechecks.submissions import PER_HOST, accept, every_submission, live_sources, submit
from dispatcher.rechecks.vetting import job_for, left_out_of, regions_for
from dispatcher.running.batches import Packer
from muster.lab.listener import Lab
from muster.local.redis import local_redis
from muster_core.broker.client import Broker, Heartbeat
from muster_core.catalog.access import Access, Login
from muster_core.catalog.robots import forbids
from muster_core.errors import BadInput, StoreAway
from muster_core.rechecks import results
from muster_core.rechecks.mailboxes import Mailboxes
from muster_core.rechecks.records import Recheck, RegionCheck, Request, new_id
from muster_core.rechecks.rules import Allowance, Limited
from muster_core.runtime.settings import Settings
from muster_core.store.spool import Spool
from workers.batch import run_batch
from workers.pacing import LocalPacer

NOW = datetime.now(UTC)
LISTED, KEYED = "https://listed.test/mcp", "https://keyed.test/mcp?token=0123456789abcdef"
PUBLISHED = Settings(site_url="https://status.test", site_rechecks="on")


@pytest.fixture
def catalog(store):
    source = Source("list", "file", entries=[Entry(LISTED, "Weather Server"), Entry(KEYED)])
    sync.add(store, sync.compare(store, source), NOW)
    return store


def submitted(store, url, name="", outcome="up", age=0, how="review", published=False):
    asked_at, checks = NOW - timedelta(minutes=age), [RegionCheck(region="a", outcome=outcome)]
    checked = Recheck(id=new_id(NOW), asked_at=asked_at, state="done", url=url, checks=checks)
    results.save(store, [checked])
    return submit(
        store,
        Request(id="x", submits=checked.id, name=name, published=published),
        Settings(submissions=how),
        NOW,
    ).state


@pytest.mark.parametrize(
    ("settings", "takes"),
    [
        (Settings(), True),
        (Settings(site_rechecks="off"), False),
        (Settings(site_url="https://status.test"), False),
        (Settings(site_host="0.0.0.0"), False),
        (PUBLISHED, True),
    ],
)
def test_only_a_site_that_is_not_published_takes_requests_unasked(settings, takes):
    assert settings.takes_requests == takes


def test_a_stranger_s_url_gets_nothing_of_the_operator_s(catalog):
    def reach(url, settings=PUBLISHED, **fields):
        job = job_for(Request(id="x", url=url, **fields), catalog, Robots(), settings)
        return job.public_only, job.secret_url

    masked = catalog.value("SELECT url FROM listings WHERE host = 'keyed.test'")
    assert submitted(catalog, "https://new.test/mcp", how="accept") == "accepted"
    for url in (LISTED + "/", "https://keyed.test/mcp", "https://new.test/mcp"):
        assert reach(url) == reach(url, Settings(), published=True) == (True, None)
        assert reach(url, Settings()) == reach(url, by_operator=True) == (False, None)
    assert reach(LISTED) == (False, None)
    submitted(catalog, "https://far.test/mcp", how="accept", published=True)
    assert reach("https://far.test/mcp", Settings(), by_operator=True) == (True, None)
    assert reach(KEYED, by_operator=True) == reach(masked, Settings()) == (False, KEYED)
    with pytest.raises(BadInput, match="muster check"):
        reach(masked, Settings(), published=True)
    for url in (KEYED, masked, masked.replace("keyed", "other")):
        with pytest.raises(BadInput, match="muster check"):
            reach(url)


def test_a_published_site_never_logs_in_and_knows_no_private_endpoint(store):
    access = Access(login=Login(headers={"X-Key": "secret"}, tool="ping"), regions=("b",))
    sync.add(store, sync.compare(store, Source("list", "file", entries=[Entry(LISTED, access=access)])), NOW)

    def asked(settings, **fields):
        job = job_for(Request(id="x", url=LISTED, **fields), store, Robots(), settings)
        return job.login, job.unlisted, regions_for(job, store, ["a", "b"])

    assert asked(PUBLISHED, by_operator=True) == (access.login, False, ["b"])
    assert asked(Settings()) == (access.login, False, ["b"])
    assert asked(PUBLISHED) == asked(Settings(), published=True) == (None, True, ["a", "b"])


@pytest.mark.parametrize(
    ("login", "left_out"),
    [
        (Login(), []),
        (Login(headers={"X-Region": "eu"}), ["headers"]),
        (Login(headers={"Authorization": "Bearer secret"}, tool="ping"), ["login", "health check"]),
    ],
)
def test_a_published_site_leaves_out_the_login_of_a_public_endpoint_and_knows_it(store, login, left_out):
    entries = [Entry(url, access=Access(login=login, public=True)) for url in (LISTED, KEYED)]
    sync.add(store, sync.compare(store, Source("list", "file", entries=entries)), NOW)
    masked = store.value("SELECT url FROM listings WHERE host = 'keyed.test'")
    for settings, published in ((PUBLISHED, False), (Settings(), True)):
        job = job_for(Request(id="x", url=LISTED, published=published), store, Robots(), settings)
        assert (job.login, job.unlisted, left_out_of(job, store)) == (None, False, left_out)
        with pytest.raises(BadInput, match="key of the operator's"):
            job_for(Request(id="x", url=masked, published=published), store, Robots(), settings)
    assert left_out_of(job_for(Request(id="x", url=LISTED), store, Robots(), Settings()), store) == []


def test_no_spelling_of_a_path_gets_round_an_opt_out_or_robots_txt(catalog):
    def job(url):
        return job_for(Request(id="x", url=url), catalog, Robots(), PUBLISHED)

    set_opt_outs(catalog, "operator", [LISTED, "shy.test"], [], NOW)
    for path in ("/x/../mcp", "/./mcp", "//mcp", "/x/%2E%2E/%6dcp", "/../mcp/?a=1"):
        assert forbids("Disallow: /mcp", f"https://listed.test{path}")
        with pytest.raises(BadInput, match="opted out"):
            job(f"https://listed.test{path}")
    assert not forbids("Disallow: /\nAllow: /open/", "https://listed.test/open/x/..")
    assert sorted(job("https://listed.test/x/../other").spared) == ["listed.test", "shy.test"]


def test_the_rounds_keep_a_stranger_s_listing_out_of_the_allowed_networks(catalog, tmp_path):
    with Lab().listening() as lab:
        own, strangers = (f"http://127.0.0.1:{lab.port}/modern/{name}" for name in ("own", "strangers"))
        submitted(catalog, own, how="accept")
        submitted(catalog, strangers, how="accept", published=True)
        due = [
            PendingCheck(endpoint, int(time.time()), "a")
            for endpoint in scheduled_endpoints(catalog)
            if endpoint.host == "127.0.0.1"
        ]
        packer = Packer(defaultdict(Hint), 0.01, Robots(), {})
        batch = packer.pack("a", due, Timing(1800, 20), time.time()).batch
        settings = Settings(home=tmp_path, allow_networks="127.0.0.1/32")
        _, checks = run_batch(batch, settings, LocalPacer(), Spool(catalog, settings, "worker"))
    assert {check.url: check.reason for check in checks} == {own: "", strangers: "address_refused"}


def test_what_cannot_be_submitted(catalog):
    assert submitted(catalog, "https://first.test/mcp", "Mine") == "submitted"
    for why, fields in (
        ("another listing", {"name": "weather-server"}),
        ("another listing", {"name": "MINE"}),
        ("ASCII", {"name": "com.example/search"}),
        ("ASCII", {"name": "W\u0435ather Server"}),
        ("as an MCP server", {"outcome": "down"}),
        ("as an MCP server", {"outcome": "gated"}),
        ("too old", {"age": 16}),
        ("no submissions", {"how": "off"}),
        ("listed already", {"url": LISTED}),
        ("submitted before", {"url": "https://first.test/mcp", "how": "accept"}),
    ):
        with pytest.raises(BadInput, match=why):
            submitted(catalog, **{"url": "https://second.test/mcp"} | fields)

    (waiting,) = every_submission(catalog)
    sync.add(catalog, sync.compare(catalog, Source("-", "pipe", entries=[Entry(LISTED, "mine")])), NOW)
    with pytest.raises(BadInput, match="another listing"):
        accept(catalog, waiting, NOW)
    assert not live_sources(catalog, waiting.url)

    with pytest.raises(BadInput, match="of that host"):
        for number in range(PER_HOST):
            submitted(catalog, f"https://first.test/{number}")
    assert len(every_submission(catalog)) == PER_HOST


def test_a_result_whose_dispatcher_is_gone_ends_as_unmeasured(store):
    ends_by = NOW + timedelta(minutes=1)
    left = Recheck(id=new_id(NOW), asked_at=NOW, state="running", ends_by=ends_by, waiting_for=["a"])
    results.save(store, [left])
    assert results.load(store, left.id, ends_by).state == "running"
    late = results.load(store, left.id, ends_by + timedelta(seconds=1))
    assert (late.state, late.outcome) == ("done", "unmeasured")


def test_a_visitor_s_allowance_comes_back_after_a_minute(monkeypatch):
    allowance = Allowance()

    def take(visitor, second):
        monkeypatch.setattr(time, "time", lambda: NOW.timestamp() // 1 + second)
        allowance.take(visitor)

    for second in range(10):
        take("a", second)
    for _ in range(60):
        with pytest.raises(Limited, match="in 30 s"):
            take("a", 30)
    take("b", 30)
    take("a", 60)


@pytest.fixture
def broker(tmp_path):
    with local_redis(tmp_path) as url, Broker(url) as broker:
        yield broker


@pytest.fixture
def asking(store, broker):
    """Has a dispatcher take visitors' requests, in three regions and with a crowded host in its catalog."""
    catalog = SimpleNamespace(robots=Robots(), endpoints=[SimpleNamespace(host="crowded.test")] * 1440)

    def asking(*urls, intake):
        for region in "abc":
            broker.beat(region, Heartbeat(region=region, processes=1, busy=0, spool_bytes=0))
        requests = [Request(id=new_id(NOW), url=url) for url in urls]
        for request in requests:
            Mailboxes(broker.redis).ask(request)
        intake.step(catalog, asking.now.timestamp())
        return [results.load(store, request.id, asking.now) for request in requests]

    asking.now = datetime.now(UTC).replace(microsecond=0)
    return asking


def test_visitors_get_a_twentieth_of_a_crowded_host_and_all_of_an_idle_one(asking, store, broker):
    intake = Intake(Settings(host_rate=1), store, broker)
    idle = asking(*(f"https://idle.test/{number}" for number in range(3)), intake=intake)
    assert [round((one.ends_by - idle[0].ends_by).total_seconds()) for one in idle] == [0, 3, 6]
    first, second, again = asking(*(f"https://crowded.test/{name}" for name in "aba"), intake=intake)
    assert (first.state, second.state, again.same_as) == ("running", "limited", first.id)
    assert "in 60 s" in second.message and second.retry_at == asking.now + timedelta(seconds=60)


def test_a_url_gets_a_new_check_from_the_moment_that_its_last_result_names(asking, store, broker):
    intake = Intake(Settings(), store, broker)
    (first,) = asking(LISTED, intake=intake)
    asking.now = first.next_check_at - timedelta(seconds=1)
    assert asking(LISTED, intake=intake)[0].same_as == first.id
    asking.now = first.next_check_at
    assert asking(LISTED, intake=intake)[0].state == "running"


def test_another_dispatcher_stores_the_answers_and_heeds_their_429(asking, store, broker):
    before, after = (Intake(Settings(), store, broker) for _ in range(2))
    (begun,) = asking("https://busy.test/a", intake=before)
    for region in "aab":
        Mailboxes(broker.redis).answer(begun.id, RegionCheck(region=region, retry_after=200))
    asking(intake=after)
    stored = results.load(store, begun.id, asking.now)
    assert ([check.region for check in stored.checks], stored.waiting_for) == (["a", "b"], ["c"])
    (held,) = asking("https://busy.test/b", intake=after)
    assert held.state == "limited" and "in 200 s" in held.message


def test_a_request_whose_answer_could_not_be_saved_is_no_repeat_of_itself(asking, store, broker):
    intake, request = Intake(Settings(), store, broker), Request(id=new_id(NOW), url="https://again.test/mcp")
    Mailboxes(broker.redis).ask(request)
    with patch.object(store, "insert", side_effect=StoreAway), pytest.raises(StoreAway):
        asking(intake=intake)
    Mailboxes(broker.redis).ask(request)
    asking(intake=intake)
    assert results.load(store, request.id, asking.now).state == "running"
    assert broker.redis.llen("muster:recheck:a") == 1


def test_a_recheck_that_no_worker_takes_leaves_the_queue(asking, store, broker):
    intake = Intake(Settings(), store, broker)
    asking.now -= timedelta(minutes=1)
    asking("https://late.test/mcp", intake=intake)
    assert broker.redis.llen("muster:recheck:a") == 1
    asking(intake=intake)
    assert broker.redis.llen("muster:recheck:a") == 0


def test_a_status_page_links_a_recheck_although_one_region_never_answers(store):
    up, ends_by = RegionCheck(region="a", outcome="up"), NOW + timedelta(minutes=1)
    left = Recheck(id=new_id(NOW), asked_at=NOW, state="running", url=LISTED, listed=True, ends_by=ends_by)
    left.checks, left.waiting_for = [up], ["b"]
    results.save(store, [left])
    linked = results.latest(store, LISTED, None, ends_by + timedelta(seconds=1))
    assert [check.outcome for check in linked.checks] == ["up", "unmeasured"]
