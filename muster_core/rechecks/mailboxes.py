"""Carries the operator's requests for an immediate check, and the workers' results, to the dispatcher.

The messages travel through Redis.
"""

from collections.abc import Collection
from typing import NamedTuple

import msgspec
from redis import Redis

from muster_core.broker.keys import WorkerKeys
from muster_core.broker.messages import take_messages
from muster_core.rechecks.records import PICKUP, RegionCheck, Request

_REQUESTS = "muster:rechecks:requests"
_ANSWER_SECONDS = 300


class Mailboxes(NamedTuple):
    """Holds the Redis lists that bring on-demand check requests and their results to the dispatcher."""

    redis: Redis
    own_keys: WorkerKeys = WorkerKeys()

    def ask(self, request: Request) -> None:
        self._put(_REQUESTS, request, PICKUP.seconds)

    def take_requests(self) -> list[Request]:
        return take_messages(self.redis, _REQUESTS, Request)

    def answer(self, id: str, check: RegionCheck) -> None:
        self._put(self.own_keys.answers, (id, check), _ANSWER_SECONDS)

    def take_answers(self, joined: Collection[str] = ()) -> list[tuple[str, RegionCheck]]:
        """Remove and return the results of on-demand checks that workers have left in Redis.

        `joined` names the regions that connected with a token. Each has a list of its own, and a result in
        that list is dropped if it claims to come from another region.
        """
        return [
            (id, check)
            for region in (None, *joined)
            for id, check in take_messages(self.redis, WorkerKeys.of(region).answers, tuple[str, RegionCheck])
            if region in (None, check.region)
        ]

    def _put(self, key: str, message: object, seconds: int) -> None:
        with self.redis.pipeline() as pipeline:
            pipeline.rpush(key, msgspec.json.encode(message))
            pipeline.expire(key, seconds)
            pipeline.execute()
