"""Reads what workers put in Redis. A worker may be faulty, so a message that cannot be read is skipped."""

import logging
from typing import TypeVar, cast

import msgspec
from redis import Redis

_MOST_AT_ONCE = 100

_Message = TypeVar("_Message")

log = logging.getLogger(__name__)


def read_message(body: bytes, kind: type[_Message], key: str) -> _Message | None:
    """Decode a message that was found under `key`, or log why it cannot be decoded and return None."""
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        log.warning("Skipped a malformed entry that a worker wrote to %s in Redis: %.200r", key, str(error))
        return None


def take_messages(redis: Redis, key: str, kind: type[_Message]) -> list[_Message]:
    """Remove the oldest messages from a list, and return those that can be read."""
    bodies = cast(list[bytes] | None, redis.lpop(key, _MOST_AT_ONCE)) or []
    return [message for body in bodies if (message := read_message(body, kind, key))]
