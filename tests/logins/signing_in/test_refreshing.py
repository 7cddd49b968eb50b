import asyncio
import time
from functools import partial

import pytest
from click.testing import CliRunner

from dispatcher.catalog import refreshing
from dispatcher.catalog.endpoints import scheduled_endpoints
from dispatcher.catalog.refreshing import Refresher
from dispatcher.catalog.robots import Robots
from dispatcher.catalog.sources import sign_ins
from dispatcher.rechecks.vetting import job_for
from muster.check.login.tokens import refresh
from muster.cli import main
from muster_core.catalog.access import Login
from muster_core.errors import StoreAway
from muster_core.rechecks.records import Request
from muster_core.records.jobs import Job
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from workers.probe import Prober

SETTINGS = Settings(allow_networks="127.0.0.1/32", check_timeout=60)
LIFETIME = 864_000
LATER = 70_000
"""The seconds after which a token is due for a refresh, long before it expires."""


class Flaky(Store):
    away = False

    def client(self):
        if self.away:
            raise StoreAway("ClickHouse is away.")
        return super().client()


class Dispatcher:
    """A dispatcher's refresher with a clock of its own, and a worker."""

    def __init__(self, store, home, url, settings=SETTINGS):
        self.store, self.url, self.now, self.leads = Flaky(store.url), url, time.time(), True
        self.ask = partial(refresh, settings)
        self.refresher = Refresher(self.store, home, lambda *given: self.ask(*given), lambda: self.leads)

    def wait(self, seconds=5):
        self.now += seconds
        self.refresher.step(self.now)
        self.refresher.finish()
        return self

    def check(self):
        async def run():
            async with Prober(SETTINGS, region="local") as prober:
                return await prober.check(job)

        job = Job(url=self.url, login=Login(signed_in=True, tool="count", arguments={"to": 1}))
        self.refresher.attach([job], self.now)
        result = asyncio.run(run())
        self.refresher.note([job], [result.seen])
        assert result.check.logged_in == bool(job.token)
        return (
            result.check.reason
            if result.check.outcome in ("unmeasured", "degraded")
            else result.check.outcome
        )

    def then(self, event):
        """Makes something happen between the token URL's answer and its storing."""
        ask = self.ask
        self.ask = lambda *given: (ask(*given), event())[0]

    @property
    def problems(self):
        return " ".join(self.refresher.problems(self.now))


@pytest.fixture
def run(store, issuer, tmp_path, monkeypatch):
    monkeypatch.setenv("MUSTER_CLICKHOUSE_URL", store.url)
    monkeypatch.setenv("MUSTER_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MUSTER_CHECK_TIMEOUT", "60")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.csv").write_text(f"name,url,public\nnotes,{issuer.mcp},yes\nother,{issuer.mcp}?b,\n")

    def run(*arguments, exit_code=0):
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == exit_code, done.output
        assert not any(secret in done.output for secret in (*issuer.tokens, *issuer.refresh_tokens))
        return done.output

    run("targets", "add", "own.csv")
    return run


@pytest.fixture
def dispatcher(run, store, issuer, tmp_path):
    def start(machine="one", **options):
        started.append(Dispatcher(store, tmp_path / machine, issuer.mcp, **options))
        return started[-1]

    started = []
    run("login", "notes")
    yield start
    for one in started:
        one.store.close()
    assert not issuer.reused


def private(store):
    return {url for (url,) in store.stream("SELECT url FROM private_urls")}


def test_a_sign_in_is_private_and_lasts_as_long_as_its_listing(run, store, issuer, tmp_path):
    assert issuer.mcp not in private(store)
    assert "is private" in run("login", issuer.mcp)
    asked = issuer.asked[-1]
    assert (asked["scope"], asked["resource"]) == ("notes offline_access", issuer.mcp)

    (tmp_path / "own.csv").write_text(
        f"name,url,public,headers\nrenamed,{issuer.mcp},yes,X-Team: a\nb,{issuer.mcp}?b\n"
    )
    run("targets", "add", "own.csv")
    mine, other = scheduled_endpoints(store)
    mine.known_public = True
    assert mine.access.login == Login(headers={"X-Team": "a"}, signed_in=True) and not other.access
    assert issuer.mcp in private(store) and not mine.shareable
    assert "renamed" in run("login", "--list")
    visitors, operators = (
        job_for(Request(id="x", url=issuer.mcp, published=True, by_operator=own), store, Robots(), SETTINGS)
        for own in (False, True)
    )
    assert not visitors.login and operators.login.signed_in

    run("login", "renamed", "--public")
    assert issuer.mcp not in private(store)
    run("targets", "remove", issuer.mcp)
    assert store.value("SELECT groupArray(tokens) FROM {secrets}.sign_ins") == [""]
    assert "no longer listed" in run("login", issuer.mcp, exit_code=2)
    run("targets", "add", "own.csv")
    assert "no sign-ins" in run("login", "--list")

    run("login", "renamed")
    assert "Forgot" in run("login", "renamed", "--forget")
    assert not scheduled_endpoints(store)[0].access.login.signed_in and issuer.mcp in private(store)
    run("login", "renamed")
    (tmp_path / "own.csv").write_text(f"name,url\nb,{issuer.mcp}?b\n")
    run("targets", "add", "own.csv")
    assert not sign_ins.stored(store)


def test_the_command_says_why_it_cannot_sign_in(run, store, issuer, tmp_path):
    assert "No server has the name" in run("login", "nobody", exit_code=2)
    assert "no sign-in to notes" in run("login", "notes", "--forget", exit_code=2)
    issuer.audience = "https://other.test/mcp"
    assert "refuses the new token" in run("login", "notes", exit_code=1)
    issuer.fault = {"error": "invalid_client"}, 401
    assert "invalid_client" in run("login", "notes", exit_code=1)
    rows = f"twin,{issuer.mcp}?b,Authorization: Bearer abc\ntwin,{issuer.mcp}?c,\n"
    (tmp_path / "more.csv").write_text(f"name,url,headers\n{rows}")
    run("targets", "add", "more.csv")
    assert "Several servers" in run("login", "twin", exit_code=2)
    assert "already gives" in run("login", "other", exit_code=2)
    assert not sign_ins.stored(store) and issuer.mcp not in private(store)


def test_a_sign_in_without_a_refresh_token_ends_with_its_access_token(run, dispatcher, issuer):
    issuer.rotates = False
    assert "gave no refresh token" in run("login", "notes")
    one = dispatcher().wait(LATER)
    assert (one.check(), one.problems) == ("up", "")
    assert one.wait(LIFETIME).check() == "gated"
    assert "no refresh token" in one.problems and "`muster login notes`" in one.problems


def test_only_the_leader_refreshes_and_only_ahead_of_expiry(dispatcher, issuer):
    leader, standby = dispatcher(), dispatcher("two")
    standby.leads = False
    assert [leader.wait(30).check() for _ in range(3)] == ["up"] * 3
    standby.wait(LATER)
    assert not issuer.spent
    assert (leader.wait(LATER).wait().check(), len(issuer.spent)) == ("up", 1)
    leader.leads, standby.leads = False, True
    assert (standby.wait(2 * LATER).check(), len(issuer.spent)) == ("up", 2)
    leader.leads, standby.leads = True, False
    assert (leader.wait(4 * LATER).check(), len(issuer.spent)) == ("up", 3)


def test_a_refused_token_is_refreshed_once_before_the_server_is_blamed(dispatcher, issuer):
    one = dispatcher().wait()
    issuer.tokens.clear()
    assert (one.check(), one.wait().check(), len(issuer.spent)) == ("token_refused", "up", 1)
    issuer.tokens.clear()
    issuer.audience = "https://other.test/mcp"
    assert [one.wait(30).check() for _ in range(4)] == ["token_refused", *["credentials_refused"] * 3]
    assert len(issuer.spent) == 2
    issuer.audience = None
    assert one.wait(refreshing.REFUSAL_SECONDS).check() == "up"


def test_a_login_server_that_is_down_does_not_end_the_login(dispatcher, issuer):
    one = dispatcher().wait(LATER - 10_000)
    faults = [("", 503), ({"error": "slow_down"}, 400), ("<html>", 403), ({"error": "a_b"}, 429), ("{}", 200)]
    for issuer.fault in [*faults, ("", 307, {"Location": "/token"})]:
        assert (one.wait(10_000).check(), one.problems) == ("up", "")
    assert one.wait(LIFETIME).check() == "gated" and "HTTP 307" in one.problems
    issuer.fault = None
    assert (one.wait(60).check(), one.problems) == ("up", "")


def test_the_token_url_passes_the_address_guard(dispatcher, issuer):
    one = dispatcher(settings=Settings()).wait(LIFETIME + 60)
    assert "--allow-networks" in one.problems and not issuer.spent


@pytest.mark.parametrize("fault", [None, ({"error": "bad_refresh_token"}, 200)])
def test_an_ended_login_is_not_the_servers_fault(run, dispatcher, issuer, fault):
    one = dispatcher().wait()
    issuer.tokens.clear()
    issuer.refresh_tokens.clear()
    issuer.fault = fault
    assert (one.check(), one.wait().check()) == ("token_refused", "gated")
    assert "has ended" in dispatcher("two").wait().problems and "ended" in run("login", "--list")
    issuer.fault = None
    run("login", "notes")
    assert (one.wait().check(), one.problems) == ("up", "")


def test_a_rotated_token_outlives_the_stores_absence_and_a_restart(dispatcher, issuer, tmp_path):
    one = dispatcher().wait()
    one.store.away = True
    assert one.wait(LATER).check() == "up" and not issuer.spent
    one.store.away = False
    one.then(lambda: setattr(one.store, "away", True))
    one.wait()
    [file] = (tmp_path / "one/sign-ins").iterdir()
    assert len(issuer.spent) == 1 and file.stat().st_mode & 0o077 == 0

    other = dispatcher("two").wait(2 * LATER).wait(refreshing.OTHERS_MARK_SECONDS - 1)
    assert (other.check(), other.problems, len(issuer.spent)) == ("up", "", 1)
    assert "middle of a refresh" in other.wait().problems
    restarted = dispatcher()
    restarted.leads = False
    restarted.wait()
    assert (other.wait(LATER).check(), other.problems, len(issuer.spent)) == ("up", "", 2)
    assert not file.exists()


def test_a_refresh_that_this_machine_never_finished_is_made_again(dispatcher, issuer):
    one = dispatcher()
    one.ask = lambda *_: 1 / 0
    one.wait(LATER)
    assert dispatcher().wait(LATER).wait(refreshing.OWN_MARK_SECONDS).check() == "up"
    assert len(issuer.spent) == 1


def test_a_late_refresh_does_not_undo_a_new_sign_in_or_a_forgetting(dispatcher, store, issuer):
    first = sign_ins.stored(store)[issuer.mcp].grant
    one = dispatcher()
    one.then(lambda: sign_ins.begin(store, issuer.mcp, first))
    one.wait(LATER)
    assert sign_ins.stored(store)[issuer.mcp].grant == first
    issuer.fault, two = ("", 503), dispatcher("two")
    two.then(lambda: sign_ins.forget(store, [issuer.mcp]))
    assert two.wait(LATER).wait().check() == "gated" and not sign_ins.stored(store)
