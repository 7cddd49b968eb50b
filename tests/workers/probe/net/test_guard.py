import itertools
from ipaddress import ip_network

import httpx
import pytest
import uvloop

from muster.lab.resolver import resolver
from muster_core.runtime.settings import Settings
from tests.workers.probe.probing import LOOPBACK, check_of, probe
from tests.workers.probe.servers import (
    handshake,
    modern,
)
from tests.workers.probe.wire import CLOSE, head, reply, serving
from workers.probe import Prober
from workers.probe.net.guard import is_allowed
from workers.probe.steps import limits

NOT_PUBLIC = """
    0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.31.255.255 192.0.0.8 192.168.0.1 198.18.0.1
    224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 [::1] fe80::1 fe80::1%eth0 fec0::1 fd00::1 ff02::1
    2001:db8::1 2001::1
    ::ffff:127.0.0.1 ::ffff:100.64.0.1 ::127.0.0.1 ::ffff:0:a00:1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1::
    127.1 2130706433 0x7f000001 0177.0.0.1 0 127.0.0.1. example.org
"""
PUBLIC = "8.8.8.8 100.128.0.1 172.32.0.1 223.255.255.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808"


def test_only_public_addresses_are_allowed():
    assert [address for address in NOT_PUBLIC.split() if is_allowed(address, [])] == []
    assert [address for address in PUBLIC.split() if not is_allowed(address, [])] == []


def test_a_range_can_be_opened():
    networks = [ip_network("10.1.0.0/16"), ip_network("fd00::/64")]
    addresses = ["10.1.2.3", "::ffff:10.1.2.3", "fd00::5", "10.2.0.1", "fd01::5"]
    assert [is_allowed(address, networks) for address in addresses] == [True, True, True, False, False]


@pytest.mark.parametrize(
    "host",
    [
        "127.0.0.1",
        "127.1",
        "2130706433",
        "0x7f.1",
        "0177.0.0.1",
        "[::ffff:7f00:1]",
        "localhost",
        "inside.test",
    ],
)
def test_loopback_is_refused_however_it_is_spelled(host):
    with serving(modern()) as server, resolver() as dns:
        check = probe(f"http://{host}:{server.port}/", settings=Settings(dns_servers=dns)).check
    assert (check.outcome, check.reason, server.connections) == ("unmeasured", "address_refused", 0)


def test_a_name_cannot_change_its_address_during_a_check():
    address = ["127.0.0.1"]

    def answer(request):
        address[0] = "127.0.0.2"
        return [handshake()(request), CLOSE]

    with serving(answer) as server, resolver(lambda _: address[0]) as dns:
        check = probe(
            f"http://a.test:{server.port}/", settings=Settings(dns_servers=dns, allow_networks="127.0.0.1")
        ).check
    assert (check.outcome, check.address, server.connections) == ("up", "127.0.0.1", 5)


def test_a_typed_address_opens_nothing_else():
    with serving(modern()) as other:
        redirect = reply(status=307, headers={"Location": other.url})
        check = check_of(lambda _: redirect, settings=Settings(), interactive=True)
    assert (check.statuses, check.reason, other.connections) == ([307, None], "address_refused", 0)


def test_fetch_is_guarded_and_capped():
    async def fetch(url, settings):
        async with Prober(settings, region="test") as prober:
            page = await prober.fetch(httpx.URL(url), await prober.look_up(url), 30, follow=False)
            return page.step.status, page.body

    with serving(lambda _: itertools.chain([head(200)], itertools.repeat(b"x" * 9999))) as server:
        assert (uvloop.run(fetch(server.url, Settings())), server.connections) == ((None, b""), 0)
        assert uvloop.run(fetch(server.url, LOOPBACK)) == (200, b"x" * limits.DOCUMENT_BYTES)


@pytest.mark.parametrize("host", ["127.0.0.1", "127.1", "0x7f.1", "2130706433", "[::ffff:127.0.0.1]"])
def test_an_address_is_paced_under_one_spelling(host):
    async def targets(settings):
        async with Prober(settings, region="test") as prober:
            return (await prober.look_up(f"http://{host}/")).targets

    assert uvloop.run(targets(LOOPBACK)) == ["127.0.0.1"]
    assert uvloop.run(targets(Settings())) == []
