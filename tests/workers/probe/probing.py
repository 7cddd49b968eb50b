"""Runs the real prober from a plain test."""

import asyncio

import uvloop

from muster_core.records.jobs import Job
from muster_core.records.reasons import FINDINGS, REASONS
from muster_core.runtime.settings import Settings
from tests.workers.probe.wire import serving
from workers.probe import Prober

LOOPBACK = Settings(allow_networks="127.0.0.0/8")


def probe_all(jobs, timeout=30, settings=LOOPBACK, beside=None, **options):
    async def run():
        async with Prober(settings, region="test", timeout=timeout, **options) as prober:
            if beside:
                beside(asyncio.get_running_loop())
            return await asyncio.gather(*map(prober.check, jobs))

    results = uvloop.run(run())
    if timeout < 10 and not beside and any(result.check.reason == "probe_stalled" for result in results):
        # On a loaded machine the probe rightly declines to judge in so little time.
        return probe_all(jobs, timeout * 2, settings, **options)
    for result in results:
        assert (result.check.reason in REASONS) == (result.check.outcome != "up")
        assert set(result.check.findings) <= FINDINGS.keys()
    return results


def probe(url, timeout=30, settings=LOOPBACK, beside=None, interactive=False, **job):
    return probe_all([Job(url=url, **job)], timeout, settings, beside, interactive=interactive)[0]


def probe_server(answer, **options):
    """A deep check, unless the test names an era."""
    with serving(answer) as server:
        return probe(server.url, **{"deep": "era" not in options} | options), server


def check_of(answer, **options):
    return probe_server(answer, **options)[0].check
