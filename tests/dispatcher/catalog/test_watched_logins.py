"""Every check of a watched server reviews its OAuth login."""

from collections import defaultdict
from datetime import UTC, datetime

import pytest

from dispatcher.catalog.snapshot import CachedCatalog
from dispatcher.planning.hints import Hint
from dispatcher.planning.planner import PendingCheck
from dispatcher.planning.timing import Timing
from dispatcher.running.batches import Packer
from muster_core.runtime.settings import Settings

START = datetime(2026, 5, 1, tzinfo=UTC)
A, B, KEY = (f"https://{name}.test/" for name in ("a", "b", "key"))


@pytest.mark.parametrize(
    ("watch", "own_interval", "reviewed"),
    [("", False, []), ("a,key", False, [A]), ("*", False, [A, B]), ("", True, [A, B])],
)
def test_only_watched_oauth_logins_are_reviewed(store, add, tmp_path, watch, own_interval, reviewed):
    add(f"name,url\na,{A}\nb,{B}\nkey,{KEY}", START)
    now = int(START.timestamp())
    catalog = CachedCatalog(store, Settings(home=tmp_path, watch=watch), now)
    hints = defaultdict(lambda: Hint(auth_kind="oauth"), {KEY: Hint(auth_kind="token")})
    due = [PendingCheck(endpoint, now, "a") for endpoint in catalog.endpoints]
    packed = Packer(hints, 0, catalog.robots, {}).pack("a", due, Timing(60, 20, watched=own_interval), now)
    assert [job.url for job in packed.batch.jobs if job.watches_login] == reviewed
