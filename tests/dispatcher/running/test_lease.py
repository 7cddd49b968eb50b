import pytest
from redis import Redis

from dispatcher.running.lease import Lease
from muster.local.redis import local_redis


@pytest.fixture
def redis(tmp_path):
    with local_redis(tmp_path) as url, Redis.from_url(url) as redis:
        yield redis


@pytest.fixture
def pair(redis):
    leader, standby = Lease(redis, 600), Lease(redis, 600)
    leader.renew()
    standby.renew()
    assert (leader.held, standby.held) == (True, False)
    return leader, standby


def test_the_leader_keeps_leading_when_redis_loses_everything(redis, pair):
    leader, standby = pair
    redis.flushall()
    for lease in (standby, leader, standby, standby, standby):
        lease.renew()
    assert (leader.held, standby.held) == (True, False)


def test_the_standby_takes_a_lease_that_stays_vacant(pair):
    leader, standby = pair
    leader.release()
    for lease in (standby, standby, standby, leader):
        lease.renew()
    assert (leader.held, leader.taken_by_another, standby.held) == (False, True, True)
