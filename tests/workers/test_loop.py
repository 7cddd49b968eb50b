import asyncio
from types import SimpleNamespace

import pytest

from muster_core.records.jobs import Batch, Job
from workers import loop


@pytest.mark.parametrize(
    ("checks", "span", "lag", "seconds"),
    [(0, 0, 0, 0), (500, 5, 0, 1.25), (10, 4, 0, 0.5), (500, 5, 0.01, 3), (500, 5, 0.05, 25)],
)
def test_a_batch_holds_its_process_by_its_size_and_longer_while_the_loop_lags(
    monkeypatch, checks, span, lag, seconds
):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)

    async def sleep(step):
        clock.now += step + lag

    monkeypatch.setattr(loop, "time", clock)
    monkeypatch.setattr(loop, "asyncio", SimpleNamespace(sleep=sleep))
    jobs = [Job(url="", delay=span)] * checks
    asyncio.run(loop.make_room_for(Batch(id="b", region="a", timeout=20, patience=1, jobs=jobs)))
    assert clock.now == pytest.approx(seconds, abs=0.11)
