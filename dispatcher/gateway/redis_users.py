"""Gives each region with a token a Redis user that can touch only that region's keys.

Each key is granted with only the commands of its type. A region therefore cannot put a list where the
dispatcher reads a hash, for example. Redis forgets its users when it restarts, so the gateway calls
`sync_users` every few seconds.
"""

from collections.abc import Mapping
from typing import Any, cast

from redis import ResponseError

from dispatcher.gateway.tokens import Grant
from muster_core.broker import keys
from muster_core.broker.client import Broker, JoinedRegion
from muster_core.broker.queues import all_queues_of
from muster_core.errors import MusterError

_ANY_KEY_OF_ITS_OWN = "+eval +evalsha +watch"
_WITHOUT_KEYS = "+ping +time +multi +exec +discard +unwatch +script|load"


def user_of(broker: Broker, grant: Grant) -> str:
    """Return the name of the Redis user as which a remote region's workers log in.

    A new join token gets a new user, so that deleting the old user closes the old token's connections.
    """
    return f"{_prefix(broker)}{grant.region}.{grant.secret_sha256[:8]}"


def require_locked(broker: Broker) -> None:
    """Refuse a Redis that would let a region in as another user, or that cannot keep regions apart."""
    try:
        names = cast(list[str], broker.redis.acl_users())
        users = {name: cast(dict[str, Any], broker.redis.acl_getuser(name)) for name in names}
    except ResponseError as error:
        raise MusterError(
            f"The gateway cannot manage Redis's users ({error}). "
            "Give MUSTER_REDIS_URL a user that may run ACL."
        ) from None
    if "selectors" not in users["default"]:
        raise MusterError("Regions can join only through Redis 7 or later, or Valkey. Upgrade Redis.")
    unlocked = [
        name for name, user in users.items() if user and user["enabled"] and "nopass" in user["flags"]
    ]
    if "default" in unlocked:
        raise MusterError(
            "This Redis has no password, so the gateway would open all of it to the network. "
            "Set `requirepass` in Redis, and put that password in MUSTER_REDIS_URL."
        )
    if unlocked:
        raise MusterError(
            f"Redis's user {unlocked[0]!r} has no password, so anyone could use it through the gateway. "
            "Give that user a password, or turn the user off."
        )


def sync_users(broker: Broker, grants: Mapping[str, Grant]) -> None:
    """Create a Redis user for each region with a valid join token, and delete the users of other tokens.

    Deleting a user also closes its connections.
    """
    wanted = {user_of(broker, grant): grant for grant in grants.values()}
    for user in cast(list[str], broker.redis.acl_users()):
        if user.startswith(_prefix(broker)) and user not in wanted:
            broker.redis.acl_deluser(user)
    # The dispatcher must know that a region is a partner's before that region can ask for work.
    broker.set_joined({name: JoinedRegion(one.partner, one.permit_key) for name, one in grants.items()})
    for user, grant in wanted.items():
        login = ["reset", "on", f"#{grant.secret_sha256}", f"+select|{broker.database}"]
        broker.redis.execute_command("ACL", "SETUSER", user, *login, *_rules(grant.region))  # type: ignore[no-untyped-call]


def _prefix(broker: Broker) -> str:
    return f"muster.{broker.database}."


def _rules(region: str) -> list[str]:
    own, queues = keys.WorkerKeys.of(region), all_queues_of(region)
    allowed = {
        "+get": [keys.JOB_FORMAT],
        "+hset +hdel": [own.heartbeats, own.metrics],
        "+rpush +ltrim +expire": [own.reports, own.answers],
        "+zscore +zrem": [queue + keys.TICKETS for queue in queues],
        # Celery puts a batch back in its queue when a worker stops, and declares the queues that it reads.
        # KEDA, which scales workers on Kubernetes, asks for a queue's type and length.
        "+brpop +rpop +lpush +rpush +llen +exists +type": queues,
        "+sadd +srem +smembers": [
            f"_kombu.binding{kind}.{queue}" for kind in ("", "_permanent") for queue in queues
        ],
        # Only the region's own workers read these keys.
        "+@hash +@sortedset +@string +del +expire +ttl": [
            own.unacked,
            own.unacked_index,
            own.unacked_mutex,
            f"{own.quotas}*",
        ],
        # All regions book their turns at a host in the same keys. None can list what the others have booked.
        "+zscore +zadd +zremrangebyscore": [*keys.PACER],
        "+zrange": [keys.HELD_HOSTS],
    }
    selectors = [f"({_patterns(names)} {commands})" for commands, names in allowed.items()]
    every_key = _patterns([name for names in allowed.values() for name in names])
    return [*_WITHOUT_KEYS.split(), *selectors, f"({every_key} {_ANY_KEY_OF_ITS_OWN})"]


def _patterns(names: list[str]) -> str:
    return " ".join(f"~{name}" for name in names)
