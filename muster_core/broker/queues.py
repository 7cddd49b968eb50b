"""Sends batches to each region's Celery queues, and makes sure that a stale batch is never run.

Each queued batch has a ticket in Redis, and a worker must take the ticket before it starts the batch. Tickets
expire by Redis's clock. Celery's own `expires` option is not used, because it relies on the worker's clock,
which may be wrong.

A queue accepts no new batch while it has an expired ticket. This limits the queue's length when no worker is
running, and it means that purging the queue cannot delete a fresh batch.
"""

import time
from typing import Any, NamedTuple

import msgspec
import redis
from kombu.exceptions import OperationalError

from muster_core.broker.keys import TICKETS
from muster_core.records.jobs import Batch

TASK = "muster.run_batch"
_NOW = "local clock = redis.call('TIME') local now = clock[1] + clock[2] / 1e6 return "
_ADD = "redis.call('ZCOUNT', KEYS[1], '-inf', now) == 0 and redis.call('ZADD', KEYS[1], ARGV[2], ARGV[1])"
_TAKE = "tonumber(redis.call('ZSCORE', KEYS[1], ARGV[1]) or 0) > now and redis.call('ZREM', KEYS[1], ARGV[1])"


def queue_of(region: str, urgent: bool = False) -> str:
    """Return the name of a region's ordinary or urgent queue.

    Workers read queues in alphabetical order, and the urgent queue's name sorts first.
    """
    return f"muster:{'priority' if urgent else 'queue'}:{region}"


def queues_of(*regions: str) -> list[str]:
    """Return the names of these regions' urgent and ordinary queues. Recheck queues are not included."""
    return [queue_of(region, urgent) for region in regions for urgent in (True, False)]


def recheck_queue_of(region: str) -> str:
    return f"muster:recheck:{region}"


def all_queues_of(region: str) -> list[str]:
    """Return the names of every queue that a region's workers read, including the one for rechecks."""
    return [*queues_of(region), recheck_queue_of(region)]


def _queue_for(batch: Batch) -> str:
    return recheck_queue_of(batch.region) if batch.apart else queue_of(batch.region, batch.urgent)


class Queues(NamedTuple):
    redis: redis.Redis
    celery: Any

    def now(self) -> float:
        seconds, microseconds = self.redis.time()
        return seconds + microseconds / 1e6

    def send(self, batch: Batch) -> bool:
        """Put a batch in its region's queue, and return True.

        Return False if the queue still holds expired batches. The caller must then try again later.
        """
        queue, now = _queue_for(batch), self.now()
        ticket, lead = f"{now} {batch.id}", time.time() - now
        if not self.redis.eval(_NOW + _ADD, 1, queue + TICKETS, ticket, batch.expires_at - lead):
            return False
        batch.sent_at, batch.clock_lead = now, lead
        # `argsrepr` keeps the secret URLs out of whatever Celery logs about the task.
        body = msgspec.json.encode(batch).decode()
        try:
            self.celery.send_task(TASK, [body], queue=queue, argsrepr="(batch)")
        except OperationalError as error:
            raise redis.ConnectionError(str(error)) from error
        return True

    def take_ticket(self, batch: Batch) -> bool:
        """Claim the right to run a batch. Return False if its ticket has expired or was already taken."""
        key = _queue_for(batch) + TICKETS
        return bool(self.redis.eval(_NOW + _TAKE, 1, key, f"{batch.sent_at} {batch.id}"))

    def expire(self, batch: Batch) -> None:
        """Cancel a queued batch by making it expire now, unless a worker has already claimed it."""
        key = _queue_for(batch) + TICKETS
        self.redis.zadd(key, {f"{batch.sent_at} {batch.id}": 0}, xx=True)

    def waiting(self, *queues: str) -> dict[str, float]:
        """Return the time at which each batch in these queues was sent, by batch id.

        An empty queue can still have records (tickets) of batches that a worker fetched and then lost. Those
        are ignored.
        """
        lists = (self.redis.zrange(queue + TICKETS, 0, -1) for queue in queues if self.redis.llen(queue))
        return dict(_read(ticket) for tickets in lists for ticket in tickets)

    def purge_expired(self, queue: str) -> list[str]:
        """Remove a queue's expired batches, and return their ids. Only the leading dispatcher may call this.

        Celery can only purge a whole queue, so nothing is removed while a valid batch may still be in the
        queue.
        """
        key, now = queue + TICKETS, self.now()
        if not (expired := self.redis.zrangebyscore(key, "-inf", now)):
            return []
        if not self.redis.zcount(key, f"({now}", "+inf"):
            with self.celery.connection_for_write() as connection:
                connection.default_channel.queue_purge(queue)
        elif self.redis.llen(queue):
            return []
        self.redis.zremrangebyscore(key, "-inf", now)
        return [id for id, _ in map(_read, expired)]


def _read(ticket: Any) -> tuple[str, float]:
    sent_at, id = ticket.decode().split(" ", 1)
    return id, float(sent_at)
