"""Reads and writes the fleet's shared state in Redis: reports, heartbeats and the current round.

Redis may lose its data at any time, so everything that matters is written again every few seconds.
"""

import re
import ssl
import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self, cast
from urllib.parse import parse_qsl, urlsplit

import msgspec
import redis
from celery import Celery
from redis.backoff import NoBackoff
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError, ReadOnlyError
from redis.retry import Retry

from muster_core.broker.queues import Queues, queues_of
from muster_core.errors import BadInput, MusterError
from muster_core.records.jobs import Batch, Report

LEASE_KEY = "muster:dispatcher"
SLOWED_HOSTS_KEY = "muster:hosts:slowed"
"""A sorted set of the hosts that answered 429, each scored with the time when its rate is normal again."""
_REPORTS = "muster:reports"
_WORKERS = "muster:workers"
_DISPATCHERS = "muster:dispatchers"
_ROUND = "muster:round"
_JOB_FORMAT = "muster:job_format"
_METRICS = "muster:metrics"
_NEVER_SET = ("muster:unset:a", "muster:unset:b")
"""Two keys that a Redis cluster would put in different slots, so that `Broker.require` can detect a cluster.
"""
_FORGET_FORMAT_SECONDS = 60
_MAX_REPORTS = 5000
_FORGET_WORKER_SECONDS = 300
_SOCKET_SECONDS = 5
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


class Heartbeat(msgspec.Struct, kw_only=True):
    """The status that a worker publishes regularly to show that it is alive."""

    region: str
    processes: int
    busy: int
    spool_bytes: int
    refusal: str = ""
    """Why the worker takes no batches and how to fix that, or "" if it takes batches."""
    problems: list[str] = []
    """Other problems of the worker, for `muster status` to show."""
    version: str | None = None
    name: str = ""
    clock_offset: float | None = None
    """The seconds by which the worker's clock is ahead of Redis's. Old workers send neither this nor
    `version`.
    """
    at: float = 0
    """When the heartbeat was sent, by Redis's clock, so that a worker with a wrong clock still counts as
    alive.
    """


class RoundState(msgspec.Struct, kw_only=True):
    """Describes the current round, for `muster status` and for a dispatcher that takes over."""

    start: int
    seconds: int
    sequence: int = 0
    planned: int = 0
    open_checks: int = 0
    deferred: dict[str, int] = {}
    """The most crowded hosts, each with the number of its endpoints that did not fit in the round."""
    on_trial: list[str] = []
    """The regions that get only a small share of the checks until they are healthy again."""


class RegionLoad(NamedTuple):
    """Sums up one region's workers and queues.

    A worker that refuses to take batches is counted only in `refusing`, `refusals`, `problems` and
    `spool_bytes`.
    """

    region: str
    workers: int = 0
    refusing: int = 0
    processes: int = 0
    busy: int = 0
    queued: int = 0
    waited: float = 0
    """The age in seconds of the oldest batch in the queue."""
    spool_bytes: int = 0
    refusals: Sequence[str] = ()
    problems: Sequence[str] = ()


class _Problems(msgspec.Struct):
    problems: list[str]
    at: float


def valid_region(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        raise BadInput(f"{name!r} cannot name a region. Use up to 40 of a-z, 0-9, - and _, such as eu-west.")
    return name


class Broker:
    """A connection to Redis, with the Celery app that uses the same server."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.redis = redis.Redis.from_url(
            url,
            socket_timeout=_SOCKET_SECONDS,
            socket_connect_timeout=_SOCKET_SECONDS,
            retry=Retry(NoBackoff(), 1),
        )
        self.celery = _celery_app(url)
        self.queues = Queues(self.redis, self.celery)
        self._now = self.queues.now

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.celery.close()
        self.redis.close()

    def require(self) -> None:
        """Raise `MusterError` unless Celery can use this Redis.

        A cluster and a read-only replica both answer PING, so the test is a write to two keys at once, as
        Celery does.
        """
        try:
            self.redis.delete(*_NEVER_SET)
        except (redis.RedisError, OSError) as error:
            where = urlsplit(self.url).netloc.rpartition("@")[2]
            raise MusterError(f"Cannot use Redis at {where} ({error}). {_advice_for(error)}") from None

    def clock_error(self, batch: Batch) -> float:
        """Return the seconds by which this machine's clock is ahead of the dispatcher's, measured through
        Redis.
        """
        return time.time() - self._now() - batch.clock_lead

    def queued(self, region: str) -> int:
        return sum(map(self.redis.llen, queues_of(region)))

    def loads(self, expected: Collection[str], within: float) -> list[RegionLoad]:
        """Return the load of each region that is expected or had a worker in the last `within` seconds."""
        alive, now, loads = self.workers(within), self._now(), []
        for region in sorted({*expected, *(worker.region for worker in alive)}):
            here = [worker for worker in alive if worker.region == region]
            working = [worker for worker in here if not worker.refusal]
            loads.append(
                RegionLoad(
                    region,
                    workers=len(working),
                    refusing=len(here) - len(working),
                    processes=sum(worker.processes for worker in working),
                    busy=sum(worker.busy for worker in working),
                    queued=self.queued(region),
                    waited=now - min([now, *self.queues.waiting(*queues_of(region)).values()]),
                    spool_bytes=sum(worker.spool_bytes for worker in here),
                    refusals=[worker.refusal for worker in here if worker.refusal],
                    problems=[problem for worker in here for problem in worker.problems],
                )
            )
        return loads

    def report(self, report: Report) -> None:
        with self.redis.pipeline() as pipeline:
            pipeline.rpush(_REPORTS, msgspec.json.encode(report))
            pipeline.ltrim(_REPORTS, -_MAX_REPORTS, -1)
            pipeline.execute()

    def take_reports(self) -> list[Report]:
        taken = cast(list[bytes] | None, self.redis.lpop(_REPORTS, 100))
        return [msgspec.json.decode(report, type=Report) for report in taken or []]

    def beat(self, worker: str, heartbeat: Heartbeat) -> None:
        """Publish a worker's heartbeat, with the time and the offset of its clock filled in."""
        asked_at = time.time()
        heartbeat.name, heartbeat.at = worker, self._now()
        heartbeat.clock_offset = round(1000 * ((asked_at + time.time()) / 2 - heartbeat.at)) / 1000
        self.redis.hset(_WORKERS, worker, msgspec.json.encode(heartbeat))

    def leave(self, worker: str) -> None:
        """Remove a worker's heartbeat and metrics."""
        self.redis.hdel(_WORKERS, worker)
        self.redis.hdel(_METRICS, worker)

    def share_metrics(self, worker: str, page: bytes) -> None:
        self.redis.hset(_METRICS, worker, page)

    def shared_metrics(self, worker: str) -> str:
        return cast(bytes, self.redis.hget(_METRICS, worker) or b"").decode()

    def slowed_hosts(self) -> int:
        """Count the hosts whose rate has not yet recovered from a 429."""
        return self.redis.zcount(SLOWED_HOSTS_KEY, self.queues.now(), "+inf")

    def announce_job_format(self, version: int) -> None:
        self.redis.set(_JOB_FORMAT, version, ex=_FORGET_FORMAT_SECONDS)

    def job_format(self) -> int | None:
        """Return the version of the job format that the leading dispatcher sends, or None if no dispatcher
        leads.
        """
        version = cast(bytes | None, self.redis.get(_JOB_FORMAT))
        return int(version) if version else None

    def workers(self, within: float) -> list[Heartbeat]:
        """Return the heartbeats of the last `within` seconds, and forget the workers that are long gone."""
        now, alive = self._now(), []
        for worker, body in cast(dict[bytes, bytes], self.redis.hgetall(_WORKERS)).items():
            heartbeat = msgspec.json.decode(body, type=Heartbeat)
            if now - heartbeat.at <= within:
                alive.append(heartbeat)
            elif now - heartbeat.at > _FORGET_WORKER_SECONDS:
                self.leave(worker.decode())
        return alive

    def share_dispatcher_problems(self, dispatcher: str, problems: list[str]) -> None:
        if problems:
            self.redis.hset(_DISPATCHERS, dispatcher, msgspec.json.encode(_Problems(problems, self._now())))
            self.redis.expire(_DISPATCHERS, _FORGET_WORKER_SECONDS)
        else:
            self.redis.hdel(_DISPATCHERS, dispatcher)

    def dispatcher_problems(self, within: float) -> list[str]:
        """Return the problems that any dispatcher has reported in the last `within` seconds.

        A dispatcher on standby is included, because it may have led earlier and may still hold unsaved rows.
        """
        now, bodies = self._now(), cast(dict[bytes, bytes], self.redis.hgetall(_DISPATCHERS)).values()
        shared = (msgspec.json.decode(body, type=_Problems) for body in bodies)
        return sorted({problem for one in shared if now - one.at <= within for problem in one.problems})

    def round_state(self) -> RoundState | None:
        body = cast(bytes | None, self.redis.get(_ROUND))
        return msgspec.json.decode(body, type=RoundState) if body else None

    def set_round_state(self, state: RoundState | None) -> None:
        if state:
            self.redis.set(_ROUND, msgspec.json.encode(state))
        else:
            self.redis.delete(_ROUND)


def _advice_for(error: Exception) -> str:
    """Return advice on how to fix an error from Redis."""
    if isinstance(error, ClusterCrossSlotError | ClusterDownError | AskError) or "cluster mode" in str(error):
        return (
            "It is in cluster mode, which Celery cannot use. "
            "Set MUSTER_REDIS_URL to a Redis or Valkey with cluster mode disabled."
        )
    if "DB index" in str(error):
        return "End MUSTER_REDIS_URL with /0, and use a server with cluster mode disabled."
    if isinstance(error, ReadOnlyError):
        return "It is a replica. Set MUSTER_REDIS_URL to its primary."
    return "Start it, correct MUSTER_REDIS_URL, or unset that to have Muster start its own."


def _celery_app(url: str) -> Any:
    # Celery would let the URL's TLS options replace ours, so they are merged here.
    url, _, query = url.partition("?")
    tls = {name: value for name, value in parse_qsl(query) if name in _TLS_FILES}
    app = Celery("muster", set_as_current=False)
    app.conf.update(
        broker_read_url=url,
        broker_write_url=url,
        # Left alone, Celery does not verify a rediss:// server.
        broker_use_ssl=url.startswith("rediss:")
        and {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True, **tls},
        broker_transport_options={
            "socket_timeout": _SOCKET_SECONDS,
            "socket_connect_timeout": _SOCKET_SECONDS,
            "socket_keepalive": True,
            "queue_order_strategy": "sorted",
            "max_retries": 1,
            "interval_start": 0.2,
        },
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
        accept_content=["json"],
        task_ignore_result=True,
        # With late acknowledgement a worker holds only the batches that it is running.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
    )
    return app
