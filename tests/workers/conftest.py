import math
import time
from contextlib import ExitStack

import pytest

from muster.lab.listener import Lab
from muster.lab.resolver import MANY_ADDRESSES, one_of_many, resolver
from muster_core.records.jobs import Batch, Job
from muster_core.runtime.settings import Settings
from muster_core.store.spool import Spool
from workers.batch import run_batch
from workers.pacing import LocalPacer


class Web(ExitStack):
    """Named lab servers, and a worker's batch runner. `pages` answers by host and path, or by path."""

    def __init__(self, store, home):
        super().__init__()
        self.pages, self.requests, self.looked_up = {}, [], []
        self.address_of = one_of_many
        self.pacer = LocalPacer()
        self.lab = self.enter_context(Lab(self._answer, addresses=MANY_ADDRESSES).listening())
        dns = self.enter_context(resolver(self._resolve))
        self._settings = Settings(home=home, allow_networks="127.0.0.0/24", dns_servers=dns)
        self._spool = Spool(store, self._settings, "worker")

    def url(self, host, path=""):
        return f"http://{host}:{self.lab.port}{path}"

    def job(self, host, path="/modern/mcp", **fields):
        fields = {"round": int(time.time()), "deadline": time.time() + 200, "era": "modern"} | fields
        return Job(url=self.url(host, path), host=host, **fields)

    def run(self, jobs, patience=60, host_gap=0.01):
        batch = Batch(id="b", region="a", timeout=20, patience=patience, host_gap=host_gap, jobs=jobs)
        return run_batch(batch, self._settings, self.pacer, self._spool)

    def _resolve(self, name):
        if not name.endswith(".invalid"):  # Each batch tests its resolver with such a name.
            self.looked_up.append(name)
        return self.address_of(name)

    def _answer(self, request):
        self.requests.append(request)
        page = self.pages.get(request.host + request.target) or self.pages.get(request.target)
        return page(request) if callable(page) else page


@pytest.fixture
def web(store, tmp_path, monkeypatch):
    # On a busy test machine a worker would otherwise leave out timings, and hand back checks that it starts
    # late. The tests of those two rules stall the worker on purpose, and do not use this fixture.
    monkeypatch.setattr("workers.turns._STALL_SECONDS", math.inf)
    monkeypatch.setattr("workers.batch._TOLERATED_LAG_SECONDS", math.inf)
    with Web(store, tmp_path) as web:
        yield web
