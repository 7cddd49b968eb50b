"""A centre with a real gateway, Redis and ClickHouse on loopback."""

import itertools
from contextlib import closing
from typing import NamedTuple

import pytest

from dispatcher.gateway import tokens
from muster_core.broker.client import Broker
from muster_core.joining.token import JoinToken
from muster_core.runtime.settings import Settings
from tests.ports import reserved_port
from tests.rig import Rig, until
from workers.joining import GatewayStore, joined_settings


class Region(NamedTuple):
    """All that a worker gets from its token."""

    name: str
    token: JoinToken
    settings: Settings
    broker: Broker
    store: GatewayStore


class Centre(Rig):
    _numbers = itertools.count()

    def start_gateway(self):
        self.gateway = self.start("gateway", listen=f"127.0.0.1:{reserved_port()}")
        until(lambda: "Regions can join" in self.gateway.log.read_text())

    def join(self, name=None, partner=False):
        name = name or f"region-{next(self._numbers)}"
        token, folder = tokens.issue(self.store, name, partner=partner), self.settings.home / name
        folder.mkdir(exist_ok=True)
        settings = joined_settings(token, Settings(home=folder), folder)
        until(lambda: self.broker.redis.acl_getuser(settings.redis_url.split("/")[2].partition(":")[0]))
        broker = self.enter_context(Broker(settings.redis_url, name))
        return Region(name, token, settings, broker, self.enter_context(closing(GatewayStore(token))))


@pytest.fixture(scope="module")
def centre(tmp_path_factory):
    with Centre(tmp_path_factory.mktemp("centre"), round_seconds=4, check_timeout=3, concurrency=1) as centre:
        # This region was in the fleet before there were permits.
        centre.store.insert("region_events", [{"region": "veteran", "event": "joined", "at": "2020-01-01"}])
        centre.start_gateway()
        yield centre
