"""Carries the operator's requests and the workers' answers to the dispatcher, through Redis."""

from typing import NamedTuple, TypeVar, cast

import msgspec
from redis import Redis

from muster_core.rechecks.records import PICKUP, RegionCheck, Request

_REQUESTS = "muster:rechecks:requests"
_ANSWERS = "muster:rechecks:answers"
_ANSWER_SECONDS = 300

_Message = TypeVar("_Message")


class Mailboxes(NamedTuple):
    """Two lists in Redis that the dispatcher reads: the operator's requests and the workers' answers."""

    redis: Redis

    def ask(self, request: Request) -> None:
        self._put(_REQUESTS, request, PICKUP.seconds)

    def take_requests(self) -> list[Request]:
        return self._take(_REQUESTS, Request)

    def answer(self, id: str, check: RegionCheck) -> None:
        self._put(_ANSWERS, (id, check), _ANSWER_SECONDS)

    def take_answers(self) -> list[tuple[str, RegionCheck]]:
        return self._take(_ANSWERS, tuple[str, RegionCheck])

    def _put(self, key: str, message: object, seconds: int) -> None:
        with self.redis.pipeline() as pipeline:
            pipeline.rpush(key, msgspec.json.encode(message))
            pipeline.expire(key, seconds)
            pipeline.execute()

    def _take(self, key: str, kind: type[_Message]) -> list[_Message]:
        taken = cast(list[bytes] | None, self.redis.lpop(key, 100))
        return [msgspec.json.decode(message, type=kind) for message in taken or []]
