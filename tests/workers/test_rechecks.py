"""All the rechecks of a worker share one event loop, which no call to Redis may block."""

import asyncio
from contextlib import suppress

from limits.strategies import FixedWindowRateLimiter
from redis import Redis

from muster.lab.listener import Reply
from muster.local.redis import local_redis
from muster_core.rechecks.mailboxes import Mailboxes
from muster_core.records.jobs import Batch
from workers.rechecks import RecheckRun


def test_a_visitor_s_quota_is_counted_off_the_event_loop(web, tmp_path, monkeypatch):
    hit, counted, blocked = FixedWindowRateLimiter.hit, [], []

    def noting(*given):
        counted.append(given)
        with suppress(RuntimeError):
            blocked.append(asyncio.get_running_loop())
        return hit(*given)

    monkeypatch.setattr(FixedWindowRateLimiter, "hit", noting)
    challenge = f'WWW-Authenticate: Bearer resource_metadata="{web.url("login.test", "/metadata")}"\r\n'
    web.pages = {"/locked": Reply(401, headers=challenge), "/metadata": Reply(404)}
    job = web.job("a.test", "/locked", kind="recheck", deep=True, for_visitor=True)
    batch = Batch(id="b", region="a", timeout=20, patience=60, jobs=[job])
    with local_redis(tmp_path) as url, Redis.from_url(url) as redis:
        RecheckRun(batch, web._settings, Mailboxes(redis)).run()
        ((_, answer),) = Mailboxes(redis).take_answers()
    assert (answer.outcome, len(counted), blocked) == ("gated", 2, [])
