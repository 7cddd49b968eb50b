"""What rechecks keep in Redis: the operator's requests, workers' answers, and counts by address."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar, cast

import msgspec
from redis import Redis

from muster_core.rechecks.records import PICKUP, RegionCheck, Request
from muster_core.rechecks.rules import PER_ADDRESS, WINDOW_SECONDS

_REQUESTS = "muster:rechecks:requests"
_ANSWERS = "muster:rechecks:answers"
_ADDRESS = "muster:rechecks:address"
_ANSWER_SECONDS = 300
_COUNT = """
for _, key in ipairs(KEYS) do
  if tonumber(redis.call('GET', key) or 0) >= tonumber(ARGV[1]) then return 0 end
end
for _, key in ipairs(KEYS) do
  if redis.call('INCR', key) == 1 then redis.call('EXPIRE', key, ARGV[2]) end
end
return 1
"""

_Message = TypeVar("_Message")


class Mailboxes(NamedTuple):
    redis: Redis

    def ask(self, request: Request) -> None:
        self._put(_REQUESTS, request, PICKUP.seconds)

    def take_requests(self) -> list[Request]:
        return self._take(_REQUESTS, Request)

    def answer(self, id: str, check: RegionCheck) -> None:
        self._put(_ANSWERS, (id, check), _ANSWER_SECONDS)

    def take_answers(self) -> list[tuple[str, RegionCheck]]:
        return self._take(_ANSWERS, tuple[str, RegionCheck])

    def admits(self, region: str, addresses: Sequence[str]) -> bool:
        """Counts a visitor's check against each address, unless one has had its share from this region."""
        keys = [f"{_ADDRESS}:{region}:{address}" for address in addresses]
        return bool(self.redis.eval(_COUNT, len(keys), *keys, PER_ADDRESS, WINDOW_SECONDS))

    def _put(self, key: str, message: object, seconds: int) -> None:
        with self.redis.pipeline() as pipeline:
            pipeline.rpush(key, msgspec.json.encode(message))
            pipeline.expire(key, seconds)
            pipeline.execute()

    def _take(self, key: str, kind: type[_Message]) -> list[_Message]:
        taken = cast(list[bytes] | None, self.redis.lpop(key, 100))
        return [msgspec.json.decode(message, type=kind) for message in taken or []]
