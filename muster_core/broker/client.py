"""Reads and writes the fleet's shared state in Redis: reports, heartbeats and the current round.

Redis may lose its data at any time, so everything that matters is written again every few seconds.
"""

import ssl
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self, cast
from urllib.parse import parse_qsl, urlsplit

import msgspec
import redis
from celery import Celery
from msgspec.structs import replace
from redis.backoff import NoBackoff
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError, ReadOnlyError
from redis.retry import Retry

from muster_core.broker import keys
from muster_core.broker.keys import WorkerKeys
from muster_core.broker.messages import read_message, take_messages
from muster_core.broker.queues import Queues, all_queues_of, queues_of
from muster_core.errors import MusterError
from muster_core.records.jobs import Batch, Report

LEASE_KEY = "muster:dispatcher"
_JOINED = "muster:joined"
_DISPATCHERS = "muster:dispatchers"
_ROUND = "muster:round"
_NEVER_SET = ("muster:unset:a", "muster:unset:b")
"""Two keys that a Redis cluster would put in different slots, so that using both detects a cluster."""
_FORGET_FORMAT_SECONDS = 60
_MAX_REPORTS = 5000
_FORGET_WORKER_SECONDS = 300
_SOCKET_SECONDS = 5
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class JoinedRegion(msgspec.Struct, frozen=True):
    """What the gateway tells the dispatcher about a region that has a join token."""

    partner: bool
    permit_key: str


class Heartbeat(msgspec.Struct, kw_only=True):
    """The status that a worker publishes regularly to show that it is alive."""

    region: Annotated[str, msgspec.Meta(pattern=rf"\A{keys.REGION_NAME}\Z")]
    processes: _Count
    busy: _Count
    spool_bytes: _Count
    refusal: str = ""
    """Why the worker takes no batches and how to fix that, or "" if it takes batches."""
    problems: list[str] = []
    """Other problems of the worker, for `muster status` to show."""
    version: str | None = None
    name: str = ""
    clock_offset: float | None = None
    """The seconds by which the worker's clock is ahead of Redis's.

    Workers of an old release send neither this nor `version`.
    """
    at: float = 0
    """When the heartbeat was sent, by Redis's clock, since the worker's own clock may be wrong."""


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
    resting: dict[str, str] = {}
    """The regions whose checks go to other regions just now, each with the reason."""
    watched: dict[int, int] = {}
    """The number of watched servers at each interval, in seconds. They have rounds of their own."""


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


class Broker:
    """A connection to Redis, with the Celery app that uses the same server.

    A worker that joined with a token gives its `region`, and then writes only to that region's keys.
    """

    def __init__(self, url: str, region: str | None = None) -> None:
        self.url, self.region = url, region
        self.own_keys = WorkerKeys.of(region)
        self.redis = redis.Redis.from_url(
            url,
            socket_timeout=_SOCKET_SECONDS,
            socket_connect_timeout=_SOCKET_SECONDS,
            retry=Retry(NoBackoff(), 1),
        )
        self.database: int = self.redis.get_connection_kwargs().get("db", 0)
        self.celery = _celery_app(url, self.own_keys)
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
        Celery does. A joined region may not write to those keys, and leaves this test to the gateway.
        """
        try:
            self.redis.ping() if self.region else self.redis.delete(*_NEVER_SET)
        except (redis.RedisError, OSError) as error:
            where = urlsplit(self.url).netloc.rpartition("@")[2]
            raise MusterError(f"Cannot use Redis at {where} ({error}). {_advice_for(error)}") from None

    def clock_error(self, batch: Batch) -> float:
        """Return the seconds by which this machine's clock is ahead of the dispatcher's.

        Each of the two clocks is compared with Redis's.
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
            pipeline.rpush(self.own_keys.reports, msgspec.json.encode(report))
            pipeline.ltrim(self.own_keys.reports, -_MAX_REPORTS, -1)
            pipeline.execute()

    def take_reports(self, joined: Collection[str] = ()) -> list[Report]:
        """Remove and return the reports that workers have left in Redis about their batches.

        `joined` names the remote regions that use a join token, since each has its own list of reports.
        """
        return [
            replace(report, region=region)
            for region in (None, *joined)
            for report in take_messages(self.redis, WorkerKeys.of(region).reports, Report)
        ]

    def joined(self) -> dict[str, JoinedRegion]:
        """Return the regions that have a valid join token."""
        bodies = cast(dict[bytes, bytes], self.redis.hgetall(_JOINED))
        return {name.decode(): msgspec.json.decode(body, type=JoinedRegion) for name, body in bodies.items()}

    def set_joined(self, regions: Mapping[str, JoinedRegion]) -> None:
        """Record which regions have a valid token, and remove all that Redis holds for a revoked one."""
        before = self.joined()
        for name in (name for name in before if before[name] != regions.get(name)):
            self.redis.delete(*WorkerKeys.of(name), *all_queues_of(name))
            self.redis.hdel(_JOINED, name)
        for name, region in regions.items() - before.items():
            if region.partner:  # An earlier region of this name may have left private jobs in its queues.
                self.redis.delete(*all_queues_of(name))
            self.redis.hset(_JOINED, name, msgspec.json.encode(region))

    def beat(self, worker: str, heartbeat: Heartbeat) -> None:
        """Publish a worker's heartbeat, with the time and the offset of its clock filled in."""
        asked_at = time.time()
        heartbeat.name, heartbeat.at = worker, self._now()
        heartbeat.clock_offset = round(1000 * ((asked_at + time.time()) / 2 - heartbeat.at)) / 1000
        self.redis.hset(self.own_keys.heartbeats, worker, msgspec.json.encode(heartbeat))

    def leave(self, worker: str) -> None:
        """Remove a worker's heartbeat and metrics."""
        self.redis.hdel(self.own_keys.heartbeats, worker)
        self.redis.hdel(self.own_keys.metrics, worker)

    def share_metrics(self, worker: str, page: bytes) -> None:
        self.redis.hset(self.own_keys.metrics, worker, page)

    def shared_metrics(self, worker: Heartbeat) -> str:
        pages = (
            self.redis.hget(WorkerKeys.of(scope).metrics, worker.name) for scope in (worker.region, None)
        )
        return cast(bytes, next(filter(None, pages), b"")).decode(errors="replace")

    def drop_holds(self, hosts: Collection[str]) -> None:
        """Let all regions visit these hosts again at the usual rate, as if they had never answered 429."""
        for host in hosts:
            self.redis.zrem(keys.HELD_HOSTS, keys.held_name(host))
            self.redis.zrem(keys.FREE_HOSTS, host)
            self.redis.zrem(keys.SLOWED_HOSTS, host)

    def slowed_hosts(self) -> int:
        """Count the hosts whose rate has not yet recovered from a 429."""
        return self.redis.zcount(keys.SLOWED_HOSTS, self.queues.now(), "+inf")

    def announce_job_format(self, version: int) -> None:
        self.redis.set(keys.JOB_FORMAT, version, ex=_FORGET_FORMAT_SECONDS)

    def job_format(self) -> int | None:
        """Return the version of the message format that the dispatcher sends, or None if none is running."""
        version = cast(bytes | None, self.redis.get(keys.JOB_FORMAT))
        return int(version) if version else None

    def workers(self, within: float, joined: Collection[str] | None = None) -> list[Heartbeat]:
        """Return the heartbeats of the last `within` seconds, and remove malformed and very old ones.

        `joined` names the regions with a token, and is looked up if it is not given. A heartbeat under such
        a region's key belongs to that region, whatever it says.
        """
        now, alive = self._now(), []
        for region in (None, *(self.joined() if joined is None else joined)):
            own = WorkerKeys.of(region)
            for name, body in cast(dict[bytes, bytes], self.redis.hgetall(own.heartbeats)).items():
                beat = read_message(body, Heartbeat, own.heartbeats)
                if not beat or abs(now - beat.at) > _FORGET_WORKER_SECONDS:
                    self.redis.hdel(own.heartbeats, name)
                    self.redis.hdel(own.metrics, name)
                elif now - beat.at <= within:
                    alive.append(
                        replace(beat, region=region or beat.region, name=name.decode(errors="replace"))
                    )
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


def _celery_app(url: str, own_keys: WorkerKeys) -> Any:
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
            # Celery would otherwise read three more lists for each queue, for priorities that we do not use.
            "priority_steps": [0],
            "unacked_key": own_keys.unacked,
            "unacked_index_key": own_keys.unacked_index,
            "unacked_mutex_key": own_keys.unacked_mutex,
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
