"""Lets only one dispatcher lead at a time, using a key in Redis that expires unless the leader renews it."""

import time
import uuid

from redis import Redis

from muster_core.broker.client import LEASE_KEY

# Taking and renewing are one step, so that the leader goes on leading when Redis restarts empty.
_RENEW = """
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"
_VACANCIES_BEFORE_TAKING = 2


class Lease:
    def __init__(self, redis: Redis, seconds: float) -> None:
        self._redis = redis
        self._renew, self._release = map(redis.register_script, (_RENEW, _RELEASE))
        self._name = uuid.uuid4().hex
        self._seconds = seconds
        self._until = 0.0
        self._vacancies = 0
        self.taken_by_another = False

    @property
    def held(self) -> bool:
        """Whether this dispatcher is the leader right now."""
        return time.monotonic() < self._until

    def renew(self) -> None:
        """Extend this dispatcher's lock on being the leader, or take the lock if no other holds it."""
        asked = time.monotonic()
        if self.taken_by_another:
            # If the key is gone, wait briefly. Redis may have restarted, and the leader should get the key
            # back.
            self._vacancies = 0 if self._redis.exists(LEASE_KEY) else self._vacancies + 1
            if self._vacancies <= _VACANCIES_BEFORE_TAKING:
                return
        self._vacancies = 0
        self.taken_by_another = not self._renew([LEASE_KEY], [self._name, int(self._seconds * 1000)])
        self._until = 0 if self.taken_by_another else asked + self._seconds

    def release(self) -> None:
        self._release([LEASE_KEY], [self._name])
