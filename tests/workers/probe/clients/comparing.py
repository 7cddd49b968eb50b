"""Serves cases to the official clients and to the probe, each of which gets a server of its own."""

import asyncio
import itertools
from contextlib import contextmanager

import uvloop

from tests.workers.probe.probing import LOOPBACK
from tests.workers.probe.wire import serving
from workers.probe import Prober

_PROBES_AT_ONCE = 16


@contextmanager
def serving_cases():
    """Gives a function from a case to the URL of a new server for it."""
    servers, numbers = {}, itertools.count()

    def url_of(make):
        number = str(next(numbers))
        servers[number] = make()
        return f"{server.origin}/{number}/mcp"

    def answer(request):
        request.other_host = f"127.0.0.1:{other.port}"
        return servers[request.path.split("/")[1]](request)

    with serving(answer) as server, serving(answer) as other:
        yield url_of


def probe_each(jobs, seconds):
    async def run():
        room = asyncio.Semaphore(_PROBES_AT_ONCE)
        async with Prober(LOOPBACK, region="test", timeout=seconds, interactive=True) as prober:

            async def check(job):
                async with room:
                    return await prober.check(job)

            return await asyncio.gather(*map(check, jobs))

    return uvloop.run(run())
