import asyncio
from math import inf

import pytest
import uvloop

from workers.probe.deadline import Deadline, after


async def sleep_within(deadline, shorten_to=inf):
    with pytest.raises(TimeoutError), deadline:
        deadline.shorten(shorten_to)
        await asyncio.Event().wait()
    return deadline.expired and not asyncio.current_task().cancelling()


def test_deadlines_end_in_their_order_whether_or_not_they_share_a_timer():
    async def main():
        now, ended = asyncio.get_running_loop().time(), []

        async def one(seconds):
            assert await sleep_within(Deadline(now + seconds))
            ended.append((seconds, asyncio.get_running_loop().time() >= now + seconds - 0.002))

        await asyncio.gather(*map(one, (0.62, 0.1, 0.6, -1, 0.35)))
        return ended

    assert uvloop.run(main()) == [(seconds, True) for seconds in (-1, 0.1, 0.35, 0.6, 0.62)]


@pytest.mark.parametrize("first", [inf, 3600])
def test_a_deadline_can_be_brought_forward(first):
    async def main():
        return await sleep_within(after(first), asyncio.get_running_loop().time() + 0.01)

    assert uvloop.run(main())


def test_a_deadline_that_was_left_cancels_nothing():
    async def main():
        with after(0.3) as shared, after(0) as own:
            pass
        await asyncio.sleep(0.4)
        return shared.expired, own.expired

    assert uvloop.run(main()) == (False, False)


def test_a_cancellation_from_outside_is_no_timeout_even_at_the_same_moment():
    async def main():
        async def wait():
            with after(0):
                asyncio.get_running_loop().call_later(0, asyncio.current_task().cancel)
                await asyncio.Event().wait()

        await asyncio.wait([task := asyncio.create_task(wait())])
        return task.cancelled()

    assert uvloop.run(main())
